/* Why an action is wanted. The spellings are public interface, and are stored. */
#pragma once

#include "basic/base.h"

typedef enum Cause {
    CAUSE_NONE,
    CAUSE_FAILURE,
    CAUSE_OOM,
    CAUSE_FAILURE_LIMIT,
    CAUSE_START_DEADLINE,
    CAUSE_UNREADY_DEADLINE,
    CAUSE_DRIFT,
    CAUSE_MAX_RESTART_DELAY,
    CAUSE_MEMORY,
    CAUSE_GROUP,
    CAUSE_REQUEST,
    CAUSE_RELEASE,
    CAUSE_RELEASING_EXIT,
    N_CAUSES,
} Cause;

typedef enum CauseFlags {
    CAUSE_IS_AUTOMATIC = 1 << 0,    /* nobody has asked for it, so the guards and the limits apply */
    CAUSE_BLAMES_POD = 1 << 1,      /* a deletion is a bet that a new pod does better, and counts for ReplaceLimit= */
    CAUSE_IS_DEADLINE = 1 << 2,     /* it rests on the kubelet's word that the pod is not ready */
    CAUSE_IS_PLANNED = 1 << 3,      /* nothing has failed, so the pod takes turns with the others of its owner */
    CAUSE_SPACES_RESTARTS = 1 << 4, /* its restarts back off like the kubelet's */
    CAUSE_NAMES_EXIT = 1 << 5,      /* its reports describe the pod's last failure */
    CAUSE_ACTS_ON_GROUP = 1 << 6,   /* it goes through the group's shared record */
    CAUSE_FREES_MEMORY = 1 << 7,    /* the pod still works, so its disruption budget must have room */
    CAUSE_CUTS_BACKOFF = 1 << 8,    /* its containers are down already */
    CAUSE_IS_CHARGED = 1 << 9,      /* each of its evictions counts against DeleteLimit= */
    CAUSE_ENDS_TENANCY = 1 << 10,   /* nothing that came before its recycle counts afterwards */
} CauseFlags;

/* Which of two causes for the same kind of action goes first. Between equals, it is the one that was due first. */
typedef enum Urgency {
    URGENCY_LOW,
    URGENCY_NORMAL,
    URGENCY_HIGH,
} Urgency;

typedef struct CauseInfo {
    const char *name;
    const char *phrase; /* completes "because ..." */
    CauseFlags flags;
    Urgency urgency;
} CauseInfo;

extern const CauseInfo causes[N_CAUSES];

/* Whether it has all of these flags. */
static inline bool cause_has(Cause cause, CauseFlags flags) {
    return (causes[cause].flags & flags) == flags;
}
