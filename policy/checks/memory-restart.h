/* A restart for memory takes a working pod out of service, so it needs a leak, its turn and its disruption budget. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_leaking(const Pass *pass, const Candidate *candidate);
CheckResult check_memory_spacing(const Pass *pass, const Candidate *candidate);
CheckResult check_restart_probe(const Pass *pass, const Candidate *candidate);
void ask_restart_probe(Pass *pass, const Candidate *candidate);
void restart_probe_finished(Pass *pass, StepResult result, const char *message);
void restart_probe_end_pass(Pass *pass, const Decision *decision);
