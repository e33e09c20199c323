#include "policy/actions/tenancy.h"

#include "policy/observe/health.h"
#include "policy/observe/oom.h"
#include "policy/pass/progress.h"
#include "policy/triggers/requests.h"

void tenancy_note_wipe(Pass *pass) {
    History *history = pass->history;

    history->n_brief_tenancies += history->recycle.cause == CAUSE_RELEASING_EXIT;
    if (recycle_is_ending_tenancy(&history->recycle))
        history->tenancy_usec = pass->now;
    else if (!recycle_is_repeating_wipe(history))
        restart_spacing_count(&history->spacing, history->recycle.began_usec);
}

/* A later recycle has cleaned what a rule's had left half wiped. */
static void forget_doubt_of_rule(History *history) {
    Doubt *doubt = &history->doubt;

    if (!doubt->origin)
        return;
    doubt->cause = CAUSE_NONE;
    string_set(&doubt->origin, NULL);
    string_set(&doubt->rule_why, NULL);
    history->revision++;
}

static void end_tenancy(Pass *pass) {
    History *history = pass->history;

    if (exits_count_failures(&history->exits) > 0 || history->ooms.n > 0)
        history->revision++;
    exits_forgive(&history->exits);
    ooms_forgive(history);
    history->spacing = (RestartSpacing){0};
    history->member.behind_usec = 0;
    history->tenancy_usec = pass->now;
}

void tenancy_settle(Pass *pass) {
    History *history = pass->history;

    if (history_trouble(history).cause != CAUSE_NONE || history->health.overdue != CAUSE_NONE)
        history->revision++;
    if (recycle_is_ending_tenancy(&history->recycle))
        end_tenancy(pass);
    exits_settle(&history->exits, USEC_INFINITY);
    ooms_settle(history, USEC_INFINITY);
    forget_doubt_of_rule(history);
    health_forgive_deadlines(pass);
    requests_settle_restart(pass);
}
