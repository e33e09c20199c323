/* Which of a pod's failures are a matter for its group. */
#pragma once

#include "policy/pass/pass.h"

/* An exit, or an OOM kill that the container has survived. */
typedef struct GroupFailure {
    GroupNotification *notification;
    Exit *exit; /* NULL for such a kill */
    const char *container, *origin;
    usec_t latest_usec, counted_usec, run_usec;
    bool deletes, can_restart;
    bool is_pending; /* the kubelet may yet show that it has caused it */
    bool is_new, is_confirmed, is_settled;
    bool is_unhealed; /* it has counted, and the pod has not been healthy since */
    bool is_its_own;  /* it is not how a process answers the loss of a peer */
} GroupFailure;

typedef struct GroupFailures {
    GroupFailure *items;
    size_t n;
} GroupFailures;

GroupFailures group_failures(const Pass *pass);
void group_failures_done(GroupFailures *failures);
/* Without its strings. The group's record must have been read. */
Culprit group_failure_culprit(const Pass *pass, const GroupFailure *failure);
/* Completes "pod NAME ...". The caller frees it. */
char *group_failure_describe(const GroupFailure *failure);

/* The origin of the key or rule by which the pod follows its group's restarts, or its deletion; or NULL. */
const char *group_restart_origin(const Policy *policy);
const char *group_deletion_origin(const Policy *policy);
