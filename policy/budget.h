/* The node's automatic deletions: DeleteLimit=, the spacing per owner, and the queue for both. */
#pragma once

#include "policy/pod.h"
#include "policy/setting.h"

#define DELETE_LIMIT_MAX 1000

/* The kubelet's pace for crashes, which also spaces deletions per owner and restarts per pod. */
#define BACKOFF_FIRST_USEC (10 * USEC_PER_SEC)
#define BACKOFF_MAX_USEC (5 * USEC_PER_MINUTE)
#define BACKOFF_RESET_USEC (10 * USEC_PER_MINUTE)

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

typedef struct Budget {
    Charge *charges; /* oldest first */
    size_t n_charges;
    usec_t lost_usec;  /* when the record of charges was lost; the limit counts as used up then */
    uint64_t revision; /* volatile: raised when the above change */

    Waiter *waiters; /* volatile */
    size_t n_waiters;
} Budget;

/* When a pod may be deleted. Its own charge does not count. */
typedef struct Turn {
    usec_t usec;    /* may be in the past */
    bool tentative; /* it waits only for evictions that may yet be refused, and usec is when to ask again */
} Turn;

void budget_done(Budget *budget);

Turn budget_owner_turn(const Budget *budget, const PodRef *pod, usec_t now);
/* Pods that have waited longer go first, so that no owner starves. */
Turn budget_limit_turn(const Budget *budget, Rate limit, const PodRef *pod, usec_t since, usec_t now);

/* For an eviction that is about to be sent, and for one that was accepted. */
void budget_reserve(Budget *budget, Rate limit, const PodRef *pod, usec_t now);
void budget_charge(Budget *budget, Rate limit, const PodRef *pod, usec_t now);
void budget_refund(Budget *budget, const PodRef *pod);

void budget_join_queue(Budget *budget, const PodRef *pod, usec_t since);
void budget_leave_queue(Budget *budget, const PodRef *pod);
