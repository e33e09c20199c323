/* Saves logs before an action destroys them. Both kinds of saving return whether the action may go on. */
#pragma once

#include "policy/pass/pass.h"

void save_logs_observe(Pass *pass);
/* Before the run's record is removed. */
bool save_logs_of_run(Pass *pass, const Instance *instance);
/* Before the pod is deleted. */
bool save_logs_of_pod(Pass *pass);
void save_logs_step_finished(Pass *pass, const Step *step, StepResult result, const char *message);
/* A pod whose end was not seen may have been released before. */
void save_logs_pod_gone(History *history, Outcome *outcome);
