/* What nodes share about the cluster, one owner or one group, and the edits that they make to it.
 *
 * A "stamp" is a time by the API server's clock, in microseconds. No node's own clock is ever shared. A record owns its
 * strings. */
#pragma once

#include "policy/config/policy.h"
#include "policy/model/block.h"
#include "policy/state/delete-limiter.h"

#define PLACES_MAX DELETE_LIMIT_MAX
#define INCIDENTS_MAX FAILURE_LIMIT_MAX
/* An eviction leaves the process within this time of taking its place. */
#define PLACE_VALID_USEC (10 * USEC_PER_SEC)
/* It takes effect within this time, or never: the API server gives up on a request after a minute. */
#define PLACE_PENDING_USEC (PLACE_VALID_USEC + USEC_PER_MINUTE)
/* How long a planned restart holds up those of the owner's other pods. */
#define TURN_USEC (2 * USEC_PER_MINUTE)
/* Failures this soon after a member was stopped are put down to that. */
#define INCIDENT_QUIET_USEC (10 * USEC_PER_SEC)
/* Members that were away or held back catch up for this long. */
#define INCIDENT_LIFE_USEC USEC_PER_HOUR

/* The server tells its time in whole seconds, and the answer takes a while, so a moment is known only this well. */
typedef struct Moment {
    usec_t earliest, latest;
} Moment;

/* One deletion. It is taken before the eviction is sent, so no crash and no partition can hide one. */
typedef struct Place {
    char *pod_uid;
    usec_t stamp;
    bool pending;      /* the eviction is not known to have happened yet */
    uint64_t streak;   /* the deletions just before this one */
    uint64_t revision; /* what it counts against for ReplaceLimit=, or 0 */
    usec_t proof_usec; /* how long a new pod must stay healthy before it no longer does */
    uint64_t node;     /* the hash of the node's name */
    uint64_t well_on;  /* the same for a node on which a new pod has done that without a failure, or 0 */
} Place;

/* The pod whose planned restart is under way. */
typedef struct SharedTurn {
    char *pod_uid; /* or NULL */
    usec_t until_stamp;
} SharedTurn;

/* One failure of a group, with all that follow from it. */
typedef struct Incident {
    Moment began; /* began.earliest is 0 without one, and tells one from the next */
    usec_t due_stamp, quiet_stamp;
    uint64_t streak;
    bool deletes;
    char *opener; /* the name of the pod that failed */
} Incident;

typedef struct SharedRecord {
    usec_t keep_usec;  /* the longest span that a writer has counted over */
    usec_t lost_stamp; /* when it was found damaged; every limit counts as used up by pending places then */
    Place *places;     /* oldest first */
    size_t n_places;
    SharedTurn turn;

    Incident incident; /* the last */
    usec_t *restarts;  /* the stamps of the incidents that restarted the group since it was last deleted */
    size_t n_restarts;
    usec_t condemned_stamp; /* the members that were created before it are to be deleted */
} SharedRecord;

/* What a deletion asks of one record. */
typedef struct Claim {
    Rate limit;  /* a count of 0 is none */
    Block block; /* the name of that limit */
    bool is_spaced;
    uint64_t revision, replace_limit;
    usec_t proof_usec;
    uint64_t node;
} Claim;

typedef struct Refusal {
    Block block;
    usec_t until_stamp;
    bool tentative; /* it rests on evictions that may yet be refused */
} Refusal;

/* An incident to be. It is made only if the last one is still as it was judged. */
typedef struct Opening {
    usec_t after_stamp, after_quiet_stamp;
    usec_t failed_usec; /* on the node's timeline */
    usec_t spacing_max_usec, keep_usec;
    bool deletes;
} Opening;

/* Each may be made twice, since a write can take effect without an answer. */
typedef enum EditKind {
    EDIT_TAKE,
    EDIT_SETTLE, /* the eviction was accepted */
    EDIT_GIVE_BACK,
    EDIT_FORGIVE, /* a new pod of claim.revision has been healthy for claim.proof_usec; on claim.node, if flawless */
    EDIT_TAKE_TURN,
    EDIT_END_TURN,
    EDIT_OPEN,
    EDIT_KEEP_QUIET,
} EditKind;

typedef struct Edit {
    EditKind kind;
    char *pod; /* its UID; for EDIT_OPEN, its name */
    Claim claim;
    Opening opening;
    usec_t lapses_usec; /* on the node's timeline */
    bool is_sent;
} Edit;

/* The caller frees it. The namespace is not hashed, so no owner reaches into another one. */
char *shared_record_name(const char *kind, const char *namespace, const char *owner_uid);
void shared_record_done(SharedRecord *record);
SharedRecord shared_record_copy(const SharedRecord *record);
/* Whether an honest node could have written it by now. */
bool shared_record_is_plausible(const SharedRecord *record, usec_t now_stamp);
/* From when nothing in it matters. */
usec_t shared_record_expiry(const SharedRecord *record);

/* The pod's own place does not count. */
Refusal shared_record_refusal(const SharedRecord *record, const char *pod_uid, const Claim *claim, usec_t now_stamp);
/* By another pod. */
bool shared_record_turn_is_taken(const SharedRecord *record, const char *pod_uid, usec_t now_stamp);
/* How many of the last restarts fall within the span. */
uint64_t shared_record_count_restarts(const SharedRecord *record, usec_t span, usec_t now_stamp);
/* Whether a member may be stopped now without its peers' failures counting as news. */
bool incident_is_quiet(const Incident *incident, Moment now);

/* Returns whether the record has changed. now_usec is the same moment on the node's timeline. */
bool shared_record_edit(SharedRecord *record, const Edit *edit, Moment now, usec_t now_usec);
