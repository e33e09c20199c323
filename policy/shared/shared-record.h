/* What nodes share about the cluster, one owner or one group, and the edits that they make to it.
 * A record owns its strings. */
#pragma once

#include "policy/config/policy.h"
#include "policy/model/block.h"
#include "policy/shared/group-edits.h"
#include "policy/state/delete-limiter.h"

#define PLACES_MAX DELETE_LIMIT_MAX
/* An eviction leaves the process within this time of taking its place. */
#define PLACE_VALID_USEC (10 * USEC_PER_SEC)
/* It takes effect within this time, or never: the API server gives up on a request after a minute. */
#define PLACE_PENDING_USEC (PLACE_VALID_USEC + USEC_PER_MINUTE)
/* How long a planned restart holds up those of the owner's other pods. */
#define TURN_USEC (2 * USEC_PER_MINUTE)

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

typedef struct SharedRecord {
    usec_t keep_usec;  /* the longest span that a writer has counted over */
    usec_t lost_stamp; /* when it was found damaged; every limit counts as used up by pending places then */
    Place *places;     /* oldest first */
    size_t n_places;
    SharedTurn turn;
    Group group;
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

/* Each may be made twice, since a write can take effect without an answer. */
typedef enum EditKind {
    EDIT_TAKE,
    EDIT_SETTLE, /* the eviction was accepted */
    EDIT_GIVE_BACK,
    EDIT_FORGIVE, /* a new pod of claim.revision has been healthy for claim.proof_usec; on claim.node, if flawless */
    EDIT_TAKE_TURN,
    EDIT_END_TURN,
    /* Of a group. */
    EDIT_SIT,
    EDIT_QUIT,
    EDIT_OPEN,
    EDIT_BLAME,
    EDIT_VOTE,
    EDIT_CALL_ROLL,
    EDIT_TIME_OUT,
    N_EDIT_KINDS,
} EditKind;

typedef struct Edit {
    EditKind kind;
    char *pod; /* its UID */
    Claim claim;
    GroupEdit group;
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

/* Returns whether the record has changed. */
bool shared_record_edit(SharedRecord *record, const Edit *edit, Moment now);
