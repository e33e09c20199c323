/* The state machine of an eviction. */
#pragma once

#include "policy/pass/pass.h"

void eviction_observe(Pass *pass);
/* Records a try, and lists it once it is on disk. */
void eviction_try(Pass *pass, const Intent *intent, const char *detail, usec_t send_by_usec);
/* Gives up a try that has not been listed. */
void eviction_hold_back(Pass *pass);
/* Gives back the shared places that no eviction has used, or may have. */
void eviction_leave_places(const PodRef *pod, DeleteLimiter *limiter, usec_t now);
void eviction_forget_tries(Pass *pass);
/* Where a try costs other nodes something, a dry run must pass first. If none has, it asks for one. */
bool eviction_may_pass(Pass *pass, Intent *intent);
void eviction_probe_finished(Pass *pass, StepResult result);
void eviction_finished(Pass *pass, StepResult result, const char *message);
void eviction_pod_gone(const PodRef *pod, History *history, DeleteLimiter *limiter, Rate limit, usec_t now,
                       Outcome *outcome);
