/* What a recycle makes of the pod's past. */
#pragma once

#include "policy/pass/pass.h"

void tenancy_note_wipe(Pass *pass);
/* The pod is wiped. After a release, nothing that came before may lead to an action. Otherwise its failures
 * are dealt with, but still count. */
void tenancy_settle(Pass *pass);
