/* What is remembered about one pod. All of it is in the ledger, except the fields marked as volatile. */
#pragma once

#include "policy/policy.h"
#include "policy/words.h"

typedef struct ContainerHistory {
    char *name;

    /* Its newest instance. */
    char *id;
    uint64_t attempt, created_at, image_hash;
    bool exited;
    int64_t exit_code; /* -1 where the record was gone before it could be read */
    usec_t exited_usec;

    char *oom_id; /* the instance of its last OOM */
    usec_t oom_usec;
    bool oom_is_new; /* no policy has looked at it yet */

    Cause restart_cause; /* why the newest instance is to be restarted */
    usec_t restart_due_usec;
} ContainerHistory;

typedef struct Target {
    char *name, *id;
    usec_t kill_usec; /* the end of its grace period, from the first request to stop */
    bool hook_due;    /* volatile, so that a hook is never run twice */
} Target;

/* A restart in place, or a recycle (CAUSE_RELEASE), in flight. */
typedef struct Restart {
    Cause cause;
    char *rule, *token;
    usec_t began_usec;
    usec_t stopped_usec; /* when the old instances were seen gone */
    Target *targets;
    size_t n_targets;

    char *sandbox_id; /* the one that a recycle replaces */
    bool wiped;

    /* Volatile. */
    bool wipe_due, sandbox_stopped, unrecorded, failure_reported;
    uint64_t n_syncs;
    usec_t sync_usec;
} Restart;

/* An eviction that may have been sent. */
typedef struct Eviction {
    Cause cause;
    char *rule, *detail;
    usec_t recorded_usec;

    /* Volatile. */
    bool unrecorded; /* this try has not been sent yet */
    bool only_try;   /* no earlier try can have taken effect */
} Eviction;

typedef struct Blocked {
    Block block;
    Cause cause;
    usec_t since_usec;
} Blocked;

typedef struct History {
    /* Raised by every change that must be on disk before the next step is taken. */
    uint64_t revision;
    usec_t counts_from_usec; /* exits before this are not ours to judge */
    bool seen;

    bool admitted, admitted_labels_known;
    Labels admitted_labels;
    usec_t drift_since_usec;
    bool risk_reported;

    ContainerHistory *containers;
    size_t n_containers;
    uint64_t n_failures, n_ooms;
    usec_t *recent_failures; /* at most FAILURE_LIMIT_MAX, oldest first */
    size_t n_recent_failures;

    /* The trouble since the pod was last healthy. */
    Cause trouble;
    usec_t trouble_usec, failing_since_usec, oom_since_usec, limit_since_usec;
    Rate limit_reached;
    Cause overdue;

    bool healthy, was_healthy;
    usec_t ready_since_usec, unhealthy_since_usec, covered_since_usec;

    Restart restart;
    uint64_t restart_streak;
    usec_t restarted_usec;
    char *restart_done;        /* the last token that needs no further action */
    char *release_exempt;      /* a token that came before the first container */
    char *doubt_token, *doubt; /* a release that can only end in deletion, and why */

    Eviction eviction;
    bool deleted, eviction_refused;
    uint64_t n_eviction_tries;
    usec_t eviction_retry_usec;

    /* What has been said already. */
    Blocked blocked_delete, blocked_restart;
    uint64_t complaints_hash;

    usec_t unconfirmed_since_usec, undeleted_since_usec; /* volatile */
} History;

void history_done(History *history);
void restart_done(Restart *restart);
void eviction_done(Eviction *eviction);

ContainerHistory *history_container(const History *history, const char *name);
ContainerHistory *history_ensure_container(History *history, const char *name);
const Target *restart_target(const Restart *restart, const char *id);

/* The kernel killed in this instance. It needs no Pod, since the kill may be the first that is heard of it. */
void history_note_oom(History *history, const char *name, const char *id, uint64_t count, usec_t now);
/* The node has rebooted: that is no fault of the containers, and the pod gets its time to start again. */
void history_note_reboot(History *history, usec_t now);
