/* All that can ask for an action. */
#pragma once

#include "policy/pass/pass.h"

/* Adds every candidate. This has no other effect. */
void triggers_propose(const Pass *pass, Decision *decision);
/* Some causes lapse if they are blocked for long, so they are told what has come of their candidates. */
void triggers_note_decision(Pass *pass, const Decision *decision);
/* Whether the policy still asks for the restart that is under way. */
bool restart_is_still_wanted(const Pass *pass);
