/* Keeps a member's next runs from starting until all members' runs of the last generation have ended.
 *
 * Once nothing runs in the pod it is frozen, and the kubelet's start waits. A run that the kubelet has started before
 * that is killed by the restart. Where the pod cannot be frozen, the kubelet's back-off holds the next one. */
#pragma once

#include "policy/pass/pass.h"

/* Whether the pod is down, and will stay so. */
bool barrier_is_reached(const Pass *pass);
/* The kubelet has started it too early, so lately that it has nothing to wind up. */
bool barrier_run_is_early(const Pass *pass, const Instance *instance);
/* A run that ends now would be followed by one with the old number. */
bool barrier_awaits_number(Pass *pass);
/* Asks for the freeze, and for the annotation with the generation. */
void barrier_end_pass(Pass *pass, const Decision *decision);
