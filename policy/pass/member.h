/* Where the pod stands in its group, by the node's copy of the record. None of these has an effect. */
#pragma once

#include "policy/pass/pass.h"

uint64_t seat_id(const PodRef *pod);
/* NULL if the pod is in none, or the record has not been read yet. */
const Group *member_group(const Pass *pass);
/* The first answer about it is still to come. */
bool member_record_is_unread(const Pass *pass);
const Seat *member_seat(const Pass *pass);
/* For a pod whose record has been read. */
Moment member_local_time(const Pass *pass, usec_t stamp);
usec_t member_stamp(const Pass *pass);

/* It is between two tenants, or the incident is from before its present one. */
bool member_sits_out(const Pass *pass);
/* Its group may wait for it: podmend would really act on it. */
bool member_takes_part(const Pass *pass);
bool member_has_opened(const Pass *pass);
bool member_has_agreed(const Pass *pass);
/* Until when the group's poll lets it be evicted, or 0. That time may have passed. */
usec_t member_condemned_until(const Pass *pass);
bool member_is_condemned(const Pass *pass);
/* Its group is voting on its deletion, or has agreed to it. */
bool member_faces_deletion(const Pass *pass);
/* Until when its group wants it down, if no more is heard; or 0. */
usec_t member_stops_until(const Pass *pass);
bool member_is_to_stop(const Pass *pass);

/* The run of the container that a restart of the group ends or has ended, or NULL. It is never one that has yet to
 * start, and there is none before a main container has run. */
const char *member_run(const Pass *pass, const Container *container);
/* Init containers aside. */
bool member_has_live_run(const Pass *pass);
