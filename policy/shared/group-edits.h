/* The edits that a member makes to its group. Each may be made twice, and on a newer version than it was decided on. */
#pragma once

#include "policy/shared/group.h"

typedef enum OpeningReason {
    OPENING_FOR_FAILURE,
    OPENING_FOR_REPLACEMENT,
    OPENING_FOR_RETURN, /* its runs are not of the group's generation */
} OpeningReason;

/* It owns nothing. */
typedef struct GroupEdit {
    Seat seat; /* as it should be, without its name and the stamps that the edit sets; all edits go by its id */
    char name[SEAT_NAME_MAX + 1];
    usec_t busy_usec;  /* how long its runs may yet take to end, or 0 */
    bool is_held_back; /* the others would wait for it in vain again */
    bool is_released;  /* the incidents so far are no matter for its next tenant */
    usec_t spare_usec; /* how long other nodes may yet run a release that takes no seats, or 0 */

    usec_t incident_stamp; /* of the last incident, as it was judged */
    OpeningReason reason;
    bool deletes, had_formed;
    Culprit culprit;                  /* without its strings */
    char text[INCIDENT_TEXT_MAX + 1]; /* how it has died, or why it is not to be deleted */
} GroupEdit;

/* A name that is too long ends in its hash. */
void group_edit_set_name(GroupEdit *edit, const char *pod_name);
/* Whether group_sit() would change anything. */
bool group_seat_differs(const Group *group, const GroupEdit *edit, usec_t now_stamp);

/* Each returns whether the group has changed. */
bool group_sit(Group *group, const GroupEdit *edit, Moment now);
/* The pod lives on outside the group, and leaves no vacancy. */
bool group_quit(Group *group, const GroupEdit *edit, Moment now);
bool group_open(Group *group, const GroupEdit *edit, Moment now);
bool group_blame(Group *group, const GroupEdit *edit, Moment now);
/* Without a text, it is a yes. */
bool group_vote(Group *group, const GroupEdit *edit, Moment now);
bool group_call_roll(Group *group, const GroupEdit *edit, Moment now);
/* Goes on without those that are silent past the deadline. */
bool group_time_out(Group *group, const GroupEdit *edit, Moment now);
