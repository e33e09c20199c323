/* The node's automatic deletions: DeleteLimit=, the spacing per owner, and the queue for both. */
#pragma once

#include "policy/config/policy.h"
#include "policy/state/replacements.h"

/* The kubelet's pace for crashes, which also spaces deletions per owner and restarts per pod. */
#define BACKOFF_FIRST_USEC (10 * USEC_PER_SEC)
#define BACKOFF_MAX_USEC (5 * USEC_PER_MINUTE)
#define BACKOFF_RESET_USEC (10 * USEC_PER_MINUTE)
/* How often MaxRestartDelaySec= cuts that short in vain. */
#define HURRIED_RESTARTS_MAX 20

/* Charged before the eviction is sent and refunded if it is refused, so that no crash can refill the budget. */
typedef struct Charge {
    char *pod_uid, *owner_uid;
    usec_t at_usec;
    uint64_t streak; /* the owner's deletions just before this one */
    bool unanswered; /* volatile */
} Charge;

typedef struct Waiter {
    char *pod_uid;
    usec_t since_usec;
} Waiter;

typedef struct DeleteLimiter {
    Charge *charges; /* oldest first */
    size_t n_charges;
    usec_t lost_usec; /* when the record of charges was lost; the limit counts as used up then */
    /* From a release whose members of groups took no seats; and when that was, once the timeline is known. */
    bool is_upgraded;
    usec_t upgraded_usec;
    Replacements replacements;
    uint64_t revision; /* volatile: raised when the above change */

    Waiter *waiters; /* volatile */
    size_t n_waiters;
    Labels restarting;              /* volatile: the pods that are away for their memory, and their owners */
    struct DeleteLimiter *dry_runs; /* volatile: the charges if every dry run had been real; or NULL */
    struct Shared *shared;          /* borrowed; NULL where no action can be taken, as in simulate */
} DeleteLimiter;

/* When a pod may be deleted. Its own charge does not count. */
typedef struct LimitWait {
    usec_t usec;    /* may be in the past */
    bool tentative; /* it waits only for evictions that may yet be refused, and usec is when to ask again */
} LimitWait;

void limiter_done(DeleteLimiter *limiter);

LimitWait limiter_owner_wait(const DeleteLimiter *limiter, const PodRef *pod, usec_t now);
/* Pods that have waited longer go first, so that no owner starves. */
LimitWait limiter_node_wait(const DeleteLimiter *limiter, Rate limit, const PodRef *pod, usec_t since, usec_t now);

/* For an eviction that is about to be sent, and for one that was accepted. */
void limiter_reserve(DeleteLimiter *limiter, Rate limit, const PodRef *pod, usec_t now);
void limiter_charge(DeleteLimiter *limiter, Rate limit, const PodRef *pod, usec_t now);
void limiter_refund(DeleteLimiter *limiter, const PodRef *pod);
bool limiter_has_charged(const DeleteLimiter *limiter, const PodRef *pod);

/* Begins as a copy of the budget. */
DeleteLimiter *limiter_for_dry_runs(DeleteLimiter *limiter);

void limiter_set_restarting(DeleteLimiter *limiter, const PodRef *pod, bool is_restarting);
bool limiter_sibling_is_restarting(const DeleteLimiter *limiter, const PodRef *pod);

/* A pod that is in the queue already keeps the earlier of the two times. */
void limiter_join_queue(DeleteLimiter *limiter, const PodRef *pod, usec_t since);
void limiter_leave_queue(DeleteLimiter *limiter, const PodRef *pod);
