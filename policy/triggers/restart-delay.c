#include "policy/triggers/restart-delay.h"

#include "policy/pass/progress.h"

/* With Action=RestartNow, a container that exits at once is still started only this often. */
#define RESTART_NOW_PACE_USEC USEC_PER_SEC
/* The kubelet looks at a pod that it backs off from only this often. */
#define KUBELET_LATE_USEC (12 * USEC_PER_SEC)
#define ORIGIN_RELEASE "release"

/* Containers share a candidate only if the checks treat them alike, so that none holds up another. */
typedef enum Batch {
    BATCH_READY,
    BATCH_EXIT_NOT_SHOWN,
    BATCH_NOT_RESTARTABLE,
    N_BATCHES,
} Batch;

static Batch batch_of(const Pass *pass, const Container *container) {
    if (container->restart_policy != RESTART_ALWAYS)
        return BATCH_NOT_RESTARTABLE;
    return status_shows_last_exit(pass, container) ? BATCH_READY : BATCH_EXIT_NOT_SHOWN;
}

usec_t inherited_backoff_due(const Pass *pass, const Container *container) {
    const History *history = pass->history;
    const Exit *last = NULL;
    uint64_t n = 0;

    FOREACH(exit, history->exits.items, history->exits.n) {
        if (exit->usec <= history->tenancy_usec || !streq(exit->container, container->name))
            continue;
        if (exit->run_usec >= BACKOFF_RESET_USEC)
            return USEC_INFINITY;
        last = exit->stop == STOP_PODMEND ? NULL : exit;
        n += last != NULL;
    }
    if (history->tenancy_usec == 0 || !last || !streq(last->id, container_last_run(pass, container)->id))
        return USEC_INFINITY;
    if (n == 1)
        return last->usec + FIRST_CRASH_USEC;

    usec_t backoff = usec_doubled(BACKOFF_FIRST_USEC, n - 2, BACKOFF_MAX_USEC);
    return backoff < BACKOFF_MAX_USEC ? last->usec + backoff + KUBELET_LATE_USEC : USEC_INFINITY;
}

/* When the container's back-off is to end, and by which key or rule. */
static usec_t find_due(const Pass *pass, const Container *container, const char **ret_origin) {
    const LastRun *run = container_last_run(pass, container);
    const Instance *record = runtime_view_find(pass->runtime, run->id);

    if (!run->exited || run->exit_code == EXIT_CODE_UNKNOWN || run->exited_usec < pass->history->counts_from_usec)
        return USEC_INFINITY;
    if (!container_restarts_after(container, (int32_t)run->exit_code) || !record)
        return USEC_INFINITY;
    /* In a new sandbox it may be waiting for the init containers. */
    if (!streq(record->sandbox_id, pass->runtime->sandbox_id) || pod_waiting_for_image(pass))
        return USEC_INFINITY;

    const Exit *exit = exits_find(&pass->history->exits, run->id);
    RuleMatch match = exit && exit->stop == STOP_NONE ? rule_lookup_exit(pass->policy, exit) : (RuleMatch){0};
    bool is_now = match.action == RULE_RESTART_NOW;
    usec_t cap = is_now ? usec_sub(RESTART_NOW_PACE_USEC, record->run_usec) : pass->policy->max_restart_delay_usec;

    usec_t due = usec_add(run->exited_usec, run->attempt == 0 ? MAX(cap, FIRST_CRASH_USEC) : cap);
    usec_t inherited = inherited_backoff_due(pass, container);

    *ret_origin = inherited < due ? ORIGIN_RELEASE
                  : is_now        ? match.origin
                                  : pass->policy->origins[KEY_MAX_RESTART_DELAY];
    return MIN(due, inherited);
}

/* The candidate has the container that is due first, and all others that are due now. */
static void add_to_batch(const Pass *pass, Candidate *batch, const Container *container, const char *origin,
                         usec_t due) {
    bool is_first = batch->n_targets == 0 || due < batch->due_usec;

    if (is_first && batch->due_usec > pass->now)
        batch->n_targets = 0;
    if (is_first || due <= pass->now)
        candidate_add_target(batch, container);
    if (is_first) {
        batch->origin = origin;
        batch->due_usec = due;
    }
}

void restart_delay_propose(const Pass *pass, Decision *decision) {
    Candidate batches[N_BATCHES] = {0};

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const char *origin = NULL;
        usec_t due = find_due(pass, container, &origin);

        if (due != USEC_INFINITY)
            add_to_batch(pass, &batches[batch_of(pass, container)], container, origin, due);
    }
    FOREACH(batch, batches + 0, N_BATCHES) {
        batch->method = METHOD_RESTART;
        batch->cause = CAUSE_MAX_RESTART_DELAY;
        if (streq(batch->origin, ORIGIN_RELEASE))
            batch->detail = xstrdup("it stems from an earlier tenant");
        if (batch->n_targets > 0)
            decision_add(decision, *batch);
    }
}

/* The run that the restart is for may have a successor already. */
bool restart_delay_is_still_cut(const Pass *pass) {
    const Restart *restart = &pass->history->restart;

    FOREACH(target, restart->targets, restart->n_targets) {
        const Exit *exit = exits_find(&pass->history->exits, target->id);

        if (exit && rule_lookup_exit(pass->policy, exit).action == RULE_RESTART_NOW)
            return true;
    }
    return pass->policy->max_restart_delay_usec != USEC_INFINITY || streq(restart->origin, ORIGIN_RELEASE);
}
