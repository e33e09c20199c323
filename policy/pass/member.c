#include "policy/pass/member.h"

#include "policy/pass/progress.h"

uint64_t seat_id(const PodRef *pod) {
    return string_hash(pod->uid);
}

const Group *member_group(const Pass *pass) {
    const SharedCopy *copy = pass->facts->group;

    return pass->policy->group && copy && copy->clock.stamp != 0 ? &copy->record.group : NULL;
}

bool member_record_is_unread(const Pass *pass) {
    return !member_group(pass) && !(pass->facts->group && pass->facts->group->failure);
}

const Seat *member_seat(const Pass *pass) {
    const Group *group = member_group(pass);

    return group ? group_seat(group, seat_id(&pass->pod->ref)) : NULL;
}

Moment member_local_time(const Pass *pass, usec_t stamp) {
    return stamp != 0 ? local_time(&pass->facts->group->clock, stamp) : (Moment){0};
}

usec_t member_stamp(const Pass *pass) {
    return server_time(&pass->facts->group->clock, pass->now).earliest;
}

bool member_sits_out(const Pass *pass) {
    const History *history = pass->history;
    const Group *group = member_group(pass);

    if (recycle_is_ending_tenancy(&history->recycle))
        return true;
    return group && (group->phase != GROUP_RUNNING || history->member.generation < group->generation) &&
           member_local_time(pass, group->incident.culprit.stamp).earliest < history->tenancy_usec;
}

bool member_takes_part(const Pass *pass) {
    return !member_sits_out(pass) && !pass->policy->dry_run &&
           !strv_glob(pass->facts->node.protected_namespaces, pass->pod->ref.namespace);
}

bool member_has_opened(const Pass *pass) {
    const Group *group = member_group(pass);

    return group && group->incident.opener == seat_id(&pass->pod->ref);
}

bool member_has_agreed(const Pass *pass) {
    const Seat *seat = member_seat(pass);

    return seat && seat->agrees && pass->history->member.has_agreed;
}

usec_t member_condemned_until(const Pass *pass) {
    if (!member_has_agreed(pass) || member_group(pass)->phase == GROUP_POLLING)
        return 0;
    return member_local_time(pass, member_group(pass)->condemned_stamp).earliest + CONDEMNED_USEC;
}

bool member_is_condemned(const Pass *pass) {
    return pass->now < member_condemned_until(pass);
}

/* A node that can no longer read the record lets its members go when the others have long stopped waiting. */
static usec_t phase_ends(const Pass *pass, GroupPhase phase) {
    const Group *group = member_group(pass);

    if (!group || group->phase != phase)
        return 0;
    return member_local_time(pass, group_deadline(group)).latest + GROUP_PATIENCE_USEC;
}

bool member_faces_deletion(const Pass *pass) {
    return pass->now < phase_ends(pass, GROUP_POLLING) || member_is_condemned(pass);
}

usec_t member_stops_until(const Pass *pass) {
    return phase_ends(pass, GROUP_STOPPING);
}

bool member_is_to_stop(const Pass *pass) {
    return pass->now < member_stops_until(pass) && !member_is_condemned(pass);
}

const char *member_run(const Pass *pass, const Container *container) {
    const LastRun *run = container_last_run(pass, container);
    const char *id = NULL;

    if (pass->history->member.ran_usec == 0 || container->kind == CONTAINER_INIT || !run->id ||
        !streq(run->sandbox_id, pass->runtime->sandbox_id))
        return NULL;
    if (!run->only_created)
        return run->id;
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n)
        if (exit->id && streq(exit->container, container->name))
            id = exit->id;
    return id;
}

bool member_has_live_run(const Pass *pass) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances) {
        const Container *container = pod_container(pass->pod, instance->name);

        if (pass->history->member.ran_usec != 0 && container && container->kind != CONTAINER_INIT &&
            instance->state == INSTANCE_RUNNING)
            return true;
    }
    return false;
}
