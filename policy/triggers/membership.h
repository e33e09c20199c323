/* A pod's part in its group's incidents. */
#pragma once

#include "policy/pass/pass.h"

/* An exit, or an OOM kill that the container has survived, that is a matter for the pod's group. */
typedef struct GroupFailure {
    GroupNotification *notification;
    const char *container, *id, *origin;
    usec_t started_usec, usec, counted_usec;
    bool deletes, is_new, is_confirmed, is_settled;
    bool is_unhealed; /* it has counted, and the pod has not been healthy since */
    bool is_its_own;  /* it is not how a process answers the loss of a peer */
} GroupFailure;

typedef struct GroupFailures {
    GroupFailure *items;
    size_t n;
} GroupFailures;

/* Looks at new failures and OOM kills, so it comes before verdicts_report() and ooms_observe(). */
void membership_observe(Pass *pass);
GroupFailures group_failures(const Pass *pass);
void group_failures_done(GroupFailures *failures);
/* The last one, unless it is too old to act on; or NULL. */
const Incident *group_incident(const Pass *pass);
bool group_has_condemned(const Pass *pass);
/* The origin of the key or rule by which the pod follows its group's restarts, or its deletion; or NULL. */
const char *group_restart_origin(const Policy *policy);
const char *group_deletion_origin(const Policy *policy);
/* Whether the run began before the incident. */
bool group_run_is_older(const Pass *pass, const char *container, const char *id, usec_t started_usec);
