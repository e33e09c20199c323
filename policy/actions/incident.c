#include "policy/actions/incident.h"

#include "policy/triggers/group.h"
#include "policy/triggers/membership.h"

static SharedCopy *group_copy(const Pass *pass) {
    return shared_ensure(pass->limiter->shared, pass->policy->group, pass->now);
}

void incident_open(Pass *pass, const Candidate *candidate) {
    pass_debug(pass, "Opening an incident in the shared record %s.", pass->policy->group);
    pass_edit(pass, group_copy(pass),
              (Edit){.kind = EDIT_OPEN, .pod = pass->pod->ref.name, .opening = group_opening(pass, candidate)});
}

bool incident_keep_quiet(Pass *pass) {
    SharedCopy *copy = group_copy(pass);
    const Incident *incident = &copy->record.incident;

    pass_wake_at(pass, local_time(&copy->clock, usec_sub(incident->quiet_stamp, INCIDENT_QUIET_USEC / 2)).earliest);
    if (incident_is_quiet(incident, server_time(&copy->clock, pass->now)))
        return true;
    pass_edit(pass, copy, (Edit){.kind = EDIT_KEEP_QUIET});
    return false;
}

static bool any_container_runs(const Pass *pass) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (instance->state == INSTANCE_RUNNING)
            return true;
    return false;
}

/* A member can take its whole grace period to stop, and only then do its peers miss it. */
void incident_end_pass(Pass *pass) {
    const History *history = pass->history;
    bool is_stopping = history->restart.cause == CAUSE_GROUP && history->restart.state == RESTART_STOPPING;
    bool is_leaving = history->deletion.accepted && group_has_condemned(pass) && any_container_runs(pass);

    if (group_incident(pass) && (is_stopping || is_leaving))
        (void)incident_keep_quiet(pass);
}
