/* A node's copies of the shared records, and the reads and compare-and-swap writes that it owes them.
 *
 * Rules ask for a reading or queue an edit, and are run again when a request for that record has ended. The caller of
 * shared_next() carries the requests. All of it is volatile: a place that is forgotten stays taken. */
#pragma once

#include "policy/shared/shared-record.h"

#define SHARED_NAMESPACE "podmend"
#define SHARED_CLUSTER_RECORD "cluster"

/* Relates the node's timeline to the API server's clock, which showed stamp between these two times. */
typedef struct ServerClock {
    usec_t stamp; /* whole seconds */
    usec_t asked_usec, heard_usec;
} ServerClock;

/* A place that this process has taken, or may have. */
typedef struct Holding {
    char *pod_uid;
    usec_t valid_usec; /* until when it allows an eviction; 0 if the write had no answer */
    usec_t since_usec;
} Holding;

typedef enum CopyState {
    COPY_IDLE,
    COPY_READING,
    COPY_WRITING,
} CopyState;

typedef struct SharedCopy {
    char *name;
    SharedRecord record;
    ServerClock clock;  /* of the last answer; zero before the first */
    char *failure;      /* why the last request failed, or NULL */
    usec_t absent_usec; /* when the last request found that the shared state is not set up, or 0 */
    usec_t retry_usec;  /* when it is tried again after a failure or a conflict */
    usec_t poll_usec;   /* when it is read again for a refusal that may have ended, or 0 */

    /* The rest is private to shared.c. */
    char *version;      /* NULL while the record does not exist */
    char *rung_version; /* one that a watch has shown during a request */
    bool is_followed, is_outdated, is_damaged, wants_read, write_has_failed;
    Edit *edits;
    size_t n_edits;
    Holding *holdings;
    size_t n_holdings;

    CopyState state;
    SharedRecord draft; /* what is being written */
    usec_t asked_usec, used_usec, conflict_usec;
    usec_t write_usec; /* of a group, whose readings never wait: when it is written again after a conflict */
    uint64_t n_failures, n_conflicts, n_polls;
} SharedCopy;

typedef struct Shared {
    SharedCopy **copies;
    size_t n_copies;
    uint64_t random; /* any seed that other nodes do not have */
} Shared;

typedef enum SharedResult {
    SHARED_DONE,     /* also for reading a record that does not exist */
    SHARED_DAMAGED,  /* it was read, and is not a record */
    SHARED_CONFLICT, /* another node has written first */
    SHARED_DROPPED,  /* it never left the process, by the caller's choice */
    SHARED_ABSENT,   /* the node may not read it: the shared state is not set up */
    SHARED_DENIED,   /* it took no effect */
    SHARED_FAILED,   /* it may or may not have taken effect */
} SharedResult;

typedef struct SharedReply {
    SharedResult result;
    usec_t stamp;        /* the server's time, for the first two results */
    const char *version; /* likewise; NULL for a record that does not exist */
    SharedRecord record; /* what was read; it is taken */
    const char *message; /* for the last three results */
} SharedReply;

void shared_done(Shared *shared);

Moment server_time(const ServerClock *clock, usec_t usec);
/* On the node's timeline. */
Moment local_time(const ServerClock *clock, usec_t stamp);

/* For the rules. A copy stays where it is until the next shared_next(). */
SharedCopy *shared_find(const Shared *shared, const char *name);
SharedCopy *shared_ensure(Shared *shared, const char *name, usec_t now);
void shared_read(SharedCopy *copy);
/* Whether a recent request has shown that the shared state is not set up. copy may be NULL. */
bool shared_is_absent(const SharedCopy *copy, usec_t now);
/* A refusal may end at this time, so read again then. Nodes that wait for the same record spread out, more so with each
 * reading that was in vain. Returns when that is. */
usec_t shared_poll(Shared *shared, SharedCopy *copy, usec_t stamp, usec_t now);
/* Until when others' writes or an error keep this node from trying; 0 if that is not worth waiting for. */
usec_t shared_rests_until(const SharedCopy *copy, usec_t now);
/* Copies the edit. It replaces the same pod's earlier one of its sort. */
void shared_edit(SharedCopy *copy, const Edit *edit);
/* Takes back the pod's edit of that sort, unless it has left. */
void shared_cancel(SharedCopy *copy, EditKind kind, const char *pod_uid);
/* Until when the pod may be evicted on its place in this record, or 0. */
usec_t shared_place_valid_until(const SharedCopy *copy, const char *pod_uid);

typedef enum PlaceUse {
    PLACE_USED,
    PLACE_UNUSED,
    PLACE_IN_DOUBT, /* it stays, and no other is taken */
} PlaceUse;

/* For the pod's places in all records. shared may be NULL. */
void shared_leave_places(Shared *shared, const char *pod_uid, PlaceUse use, usec_t now);

/* For the caller. */
/* The records of the node's groups, which are kept, and read when a watch shows a change. */
void shared_follow(Shared *shared, const Strv *names, usec_t now);
void shared_ring(Shared *shared, const char *name, const char *version);
/* A list shows only the records whose last write was one to hear of. */
void shared_ring_all(Shared *shared);
/* Whether the members must hear of the write that is under way. If each heard of each other's answers, a group of n
 * would cost n * n requests. */
bool shared_draft_rings(const SharedCopy *copy);
/* A brake has come on: no edit that leads to an action is written before its rule has been asked again. */
void shared_recall(Shared *shared);
/* A copy whose state has just left COPY_IDLE: read its record, or write its draft over its version. If there is none,
 * *ret_wake_usec says when to ask again, or is USEC_INFINITY. Each one gets a shared_finish(). */
SharedCopy *shared_next(Shared *shared, usec_t now, usec_t *ret_wake_usec);
void shared_finish(Shared *shared, SharedCopy *copy, SharedReply *reply, usec_t now);
