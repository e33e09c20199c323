/* The limits that count over all nodes. A deletion takes a place in its owner's record and then in the cluster's. */
#pragma once

#include "policy/checks/result.h"

bool shared_limits_apply(const Pass *pass);

/* The cluster's record is checked first: while that is full, no owner's is read. */
CheckResult check_cluster_record(const Pass *pass, const Candidate *candidate);
void ask_cluster_record(Pass *pass, const Candidate *candidate);
CheckResult check_owner_record(const Pass *pass, const Candidate *candidate);
void ask_owner_record(Pass *pass, const Candidate *candidate);

/* Until when the pod's places allow its eviction. If it lacks one, that is 0, and it asks for the place. */
usec_t shared_limits_take(Pass *pass, Cause cause);
bool deletion_needs_place(const Pass *pass, Cause cause);

bool replace_limit_applies(const Pass *pass, Cause cause);
/* The caller frees it. */
char *owner_record_name(const Pass *pass);
uint64_t owner_record_revision(const Pass *pass);
