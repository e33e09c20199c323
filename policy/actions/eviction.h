/* The state machine of an eviction. */
#pragma once

#include "policy/pass/pass.h"

/* These five are for start.c, which describes them. */
usec_t eviction_prepare(Pass *pass, const Candidate *candidate);
bool eviction_is_recording(const Pass *pass, const Candidate *candidate);
void eviction_record(Pass *pass, const Candidate *candidate);
void eviction_send(Pass *pass, usec_t send_by_usec);
void eviction_withdraw(Pass *pass);

void eviction_observe(Pass *pass);
/* Keeps the try that is being sent listed. */
void eviction_list(Pass *pass);
/* Gives back the shared places that no eviction has used, or may have. */
void eviction_leave_places(const PodRef *pod, DeleteLimiter *limiter, usec_t now);
void eviction_forget_tries(Pass *pass);
void eviction_probe_finished(Pass *pass, StepResult result);
void eviction_finished(Pass *pass, StepResult result, const char *message);
void eviction_pod_gone(const PodRef *pod, History *history, DeleteLimiter *limiter, Rate limit, usec_t now,
                       Outcome *outcome);
