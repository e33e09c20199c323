/* What the API server has said to earlier evictions of the pod, and to probes, which are dry runs of one. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_no_eviction_in_flight(const Pass *pass, const Candidate *candidate);
CheckResult check_eviction_retry(const Pass *pass, const Candidate *candidate);
CheckResult check_eviction_probe(const Pass *pass, const Candidate *candidate);
CheckResult check_probe_after_refusal(const Pass *pass, const Candidate *candidate);
void ask_eviction_probe(Pass *pass, const Candidate *candidate);
/* For ReplaceElsewhere=: the pod has come after one that was deleted here, and could run on another node. */
bool deletion_needs_cordon(const Pass *pass, Cause cause);
