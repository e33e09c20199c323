/* How far a wiped pod has come in leaving its old sandbox for a new one. */
#pragma once

#include "policy/pass/pass.h"

#define DOUBT_TERMINATION_MESSAGE "terminationMessage"

/* A run that has started in the old sandbox unseen, and could have carried data from its /dev/shm into a wiped volume;
 * or NULL. */
const Instance *renewal_find_intruder(const Pass *pass);
/* Removes the records that the kubelet would back off from. Returns whether the old sandbox has left none. */
bool renewal_clear_records(Pass *pass);
/* Whether each container has run in the new sandbox: the init containers to their end. */
bool renewal_all_have_started(const Pass *pass);
/* A container whose status shows the termination message of a run from before the recycle, or NULL. */
const Container *renewal_find_old_message(const Pass *pass);
