/* What nodes share about one group: its members, their generation, and the last incident.
 *
 * A generation is a set of runs, one per member, none of which was at work while a run of an earlier one still lived.
 * An incident raises the number. Each member ends its runs, holds back the next ones and says so in its seat, and the
 * last one to do that lets them all go. An incident that is to delete the group begins with a poll instead, and becomes
 * a restart unless every member agrees. A group owns its strings. */
#pragma once

#include "policy/config/policy.h"
#include "policy/shared/stamp.h"

#define SEATS_MAX 1000
#define SEAT_NAME_MAX 63
#define INCIDENT_TEXT_MAX 255
#define INCIDENTS_MAX FAILURE_LIMIT_MAX
/* The group goes on without a member that is silent for this long after the last answer of another. */
#define GROUP_PATIENCE_USEC (30 * USEC_PER_SEC)
/* The longest stop that the others wait for. */
#define GROUP_BUSY_MAX_USEC (10 * USEC_PER_MINUTE)
/* The time that members get to take their seats in a new record. */
#define SEATING_USEC (3 * USEC_PER_SEC)
/* How long after an opening a member can still show that it has died first. */
#define BLAME_USEC (5 * USEC_PER_SEC)
/* A failure this soon after a member has left is put down to that, and waits as long for the replacement. */
#define DEPARTURE_USEC USEC_PER_MINUTE
/* A member that is not evicted this soon after the poll stays. It is less than the others' patience. */
#define CONDEMNED_USEC (20 * USEC_PER_SEC)
/* A member that has yet to start renews its seat this often, and is taken for lost if it misses that twice. */
#define STARTING_RENEW_USEC (4 * USEC_PER_MINUTE)
/* How long the upgrade of a fleet is taken to last. */
#define UPGRADE_USEC USEC_PER_DAY

typedef enum SeatState {
    SEAT_TAKEN,
    SEAT_SILENT,  /* it has not answered in time, and is no longer waited for */
    SEAT_LEAVING, /* its pod is ending, and something of it still runs */
    SEAT_VACANT,
    N_SEAT_STATES,
} SeatState;

typedef struct Seat {
    char *name;
    uint64_t id, owner; /* hashes of the UIDs */
    uint64_t workload;  /* what it has in common with a replacement of another name; 0 if that would have its name */
    SeatState state;
    uint64_t generation; /* of its runs; the next one, once they have ended and it holds back their successors */
    bool has_run;
    bool agrees; /* to the group's deletion */
    usec_t created_stamp, ran_stamp, heard_stamp, left_stamp;
    usec_t busy_stamp; /* its runs will have ended by then */
} Seat;

/* The member that died first, as far as is known. */
typedef struct Culprit {
    char *name, *how;
    usec_t stamp;
    bool is_its_own; /* it is not how a process answers the loss of a peer */
} Culprit;

typedef struct Incident {
    usec_t opened_stamp;       /* tells it from the next; 0 before the first */
    uint64_t opener, reporter; /* seats */
    Culprit culprit;
    bool counts;         /* for FailureLimit= */
    bool asked_deletion; /* it began with a poll */
    char *refusal;       /* why the group was not deleted, or NULL */
    uint64_t n_in_a_row; /* with this one */
    uint64_t streak;     /* of those, the last ones that found the group not yet formed */
} Incident;

typedef enum GroupPhase {
    GROUP_RUNNING,
    GROUP_POLLING,
    GROUP_STOPPING,
    N_GROUP_PHASES,
} GroupPhase;

typedef struct Group {
    usec_t born_stamp, written_stamp; /* 0 in a record that is no group's */
    uint64_t bell;                    /* raised by each change that the members must hear of */
    GroupPhase phase;
    uint64_t generation;    /* while it is stopping, the one to come */
    usec_t began_stamp;     /* of the last generation that has begun, at the latest */
    usec_t asked_stamp;     /* of the poll, the stop or the roll call that the members answer */
    usec_t condemned_stamp; /* of the last poll that all have agreed to */
    usec_t spared_stamp;    /* until then there may be members without a seat, so there is no deletion */
    Incident incident;
    Seat *seats;
    size_t n_seats;
    usec_t *restarts; /* the stamps of the incidents that count */
    size_t n_restarts;
} Group;

extern const char *const seat_state_names[N_SEAT_STATES];
extern const char *const group_phase_names[N_GROUP_PHASES];

void incident_done(Incident *incident);
void group_done(Group *group);
Group group_copy(const Group *group);
/* Whether honest nodes could have written it by now. */
bool group_is_plausible(const Group *group, usec_t now_stamp);

/* These give NULL where there is none. */
Seat *group_seat(const Group *group, uint64_t id);
const Seat *group_find_missed(const Group *group, usec_t now_stamp);
/* The member of the running generation whose leaving explains a failure at that time. */
const Seat *group_find_departure(const Group *group, usec_t failed_stamp);
/* The member of the running generation that this one replaces. */
const Seat *group_find_replaced(const Group *group, const Seat *seat);
/* A member that this one would replace if it were lost, and that has not been heard since this one was made. */
const Seat *group_find_unheard(const Group *group, const Seat *seat);

/* It has left or fallen silent, and its absence still explains the others' trouble. */
bool group_misses(const Group *group, const Seat *seat, usec_t now_stamp);
bool seat_replaces(const Seat *seat, const Seat *other);
/* Whether it owes an answer to the poll, the stop or the roll call. */
bool group_awaits(const Group *group, const Seat *seat);
size_t group_count_awaited(const Group *group);
/* When those that owe an answer count as silent. */
usec_t group_deadline(const Group *group);
/* Every member is there, and has started. */
bool group_is_whole(const Group *group, usec_t now_stamp);
/* Whether its StatefulSet is known to make its pods without waiting for the ones before. */
bool group_set_is_parallel(const Group *group, uint64_t owner);
uint64_t group_count_restarts(const Group *group, usec_t span, usec_t now_stamp);
/* From when the next incident may open, for a group that had formed or had not; max bounds the wait. */
usec_t group_spacing_ends(const Group *group, bool had_formed, usec_t max_usec);
/* Whether it has died before the other. */
bool culprit_precedes(const Culprit *culprit, const Culprit *other);
