/* What a group asks of one member. */
#pragma once

#include "policy/pass/pass.h"

/* For a failure of this pod that is to delete the group; and for the pod's deletion once that is settled. */
Intent group_wants_condemned(const Pass *pass, ExitCertainty least);
Intent group_deletion(const Pass *pass);
/* ready_usec is when the pod's own spacing allows a restart. */
Intent group_restart(const Pass *pass, usec_t ready_usec);
bool group_restart_concerns(const Pass *pass, const Container *container);
/* Whether the intent is still to open an incident, which group_tell() does. */
bool group_must_be_told(const Pass *pass, Action action);
void group_tell(Pass *pass, Intent *intent, Action action);
/* Whether the record is fresh, and its other readers expect this member to be stopped; if not, it sees to that. */
bool group_is_ready(Pass *pass, Intent *intent);
void group_end_pass(Pass *pass);
/* The caller frees it. */
char *group_describe(const Pass *pass, Action action);
