#include "policy/triggers/incident-reports.h"

#include "basic/timespan.h"
#include "policy/pass/member.h"
#include "policy/triggers/group-failures.h"

usec_t incident_blame_settles(const Pass *pass) {
    const Group *group = member_group(pass);

    if (!group || group->phase == GROUP_RUNNING)
        return 0;

    /* A write may be under way for as long as the server's clock leaves in doubt. */
    usec_t closed = group->incident.opened_stamp + BLAME_USEC + USEC_PER_SEC;
    return pass->facts->group->clock.stamp >= closed ? 0 : member_local_time(pass, closed).latest;
}

void incident_describe_record(const Pass *pass, char **text) {
    const Group *group = member_group(pass);
    const Rate *limit = &pass->policy->failure_limit;
    uint64_t n = group && limit->count != 0 ? group_count_restarts(group, limit->span_usec, member_stamp(pass)) : 0;

    if (n > 0)
        string_extend(text, "; ", "%" PRIu64 " incident%s, limit %" PRIu64 "/%s", n, n == 1 ? "" : "s", limit->count,
                      FORMAT_SPAN(limit->span_usec));
    string_extend(text, "; ", "record " SHARED_NAMESPACE "/%s", pass->policy->group);
}

static void describe_silent(const Group *group, char **text) {
    const Seat *first = NULL;
    size_t n = 0;

    FOREACH(seat, group->seats, group->n_seats)
        if (seat->state == SEAT_SILENT && n++ == 0)
            first = seat;
    if (!first)
        return;
    string_extend(text, "; ", "without pod %s, which has not answered within %s", first->name,
                  FORMAT_SPAN(GROUP_PATIENCE_USEC));
    if (n > 1)
        string_extend(text, ", ", "and %zu more", n - 1);
}

char *incident_describe(const Pass *pass) {
    const Group *group = member_group(pass);
    const Incident *incident = &group->incident;
    const Rate *limit = &pass->policy->failure_limit;
    char *text = xasprintf("pod %s %s", string_or(incident->culprit.name, "unknown"),
                           string_or(incident->culprit.how, "failed"));

    if (incident->refusal)
        string_extend(&text, "; ", "not deleted, since %s", incident->refusal);
    else if (incident->asked_deletion && limit->count != 0 && !rule_lookup_action(pass->policy, RULE_DELETE_GROUP))
        string_extend(&text, "; ", "incidents have reached the limit %" PRIu64 "/%s", limit->count,
                      FORMAT_SPAN(limit->span_usec));
    describe_silent(group, &text);
    incident_describe_record(pass, &text);
    return text;
}

void incident_report(Pass *pass) {
    const Group *group = member_group(pass);
    const Incident *incident = &group->incident;
    Membership *member = &pass->history->member;
    bool deletes = incident->asked_deletion && !incident->refusal;

    if (member->has_reported || incident->reporter != seat_id(&pass->pod->ref) || group->phase == GROUP_POLLING ||
        incident_blame_settles(pass) != 0)
        return;
    member->has_reported = true;

    _cleanup_free_ char *facts = incident_describe(pass);
    Notice *notice = deletes ? outcome_notice(pass->outcome, EVENT_GROUP_INCIDENT,
                                              "All members of the group are deleted (%s).", facts)
                             : outcome_notice(pass->outcome, EVENT_GROUP_INCIDENT,
                                              "The group is restarted in place, as generation %" PRIu64 " (%s).",
                                              group->generation, facts);
    notice_set_action(notice, deletes ? ACTION_DELETE : ACTION_RESTART, CAUSE_GROUP,
                      deletes ? group_deletion_origin(pass->policy) : group_restart_origin(pass->policy));
}
