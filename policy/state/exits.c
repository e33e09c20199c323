#include "policy/state/exits.h"

#include "policy/state/rule-lookup.h"

const Exit unknown_failure = {.code = EXIT_CODE_UNKNOWN, .certainty = CERTAINTY_CONFIRMED};

const char *const stop_names[N_STOPS] = {
    [STOP_NONE] = "None",           [STOP_COMPLETED] = "Completed",
    [STOP_PODMEND] = "Podmend",     [STOP_DELETION] = "Deletion",
    [STOP_UNWATCHED] = "Unwatched", [STOP_REBOOT] = "Reboot",
    [STOP_RUNTIME] = "Runtime",     [STOP_SANDBOX] = "Sandbox",
    [STOP_RELEASED] = "Released",   [STOP_IGNORED] = "Ignored",
    [STOP_POD_ENDED] = "PodEnded",  [STOP_IMAGE_CHANGED] = "ImageChanged",
    [STOP_RESIZED] = "Resized",     [STOP_RESTART_ALL] = "RestartAllContainers",
    [STOP_PEER_LOST] = "PeerLost",  [STOP_BY_OTHER] = "StoppedByOther",
};

const char *const certainty_names[N_CERTAINTIES] = {
    [CERTAINTY_AWAITED] = "Awaited",
    [CERTAINTY_PRESUMED] = "Presumed",
    [CERTAINTY_CONFIRMED] = "Confirmed",
};

const char *const verdict_names[N_VERDICTS] = {
    [VERDICT_PENDING] = "Pending", [VERDICT_FAILURE] = "Failure",   [VERDICT_STOPPED] = "Stopped",
    [VERDICT_IGNORED] = "Ignored", [VERDICT_INTENDED] = "Intended",
};

const char *const notification_names[N_NOTIFICATIONS] = {
    [NOTIFICATION_NONE] = "None",
    [NOTIFICATION_AWAITED] = "Awaited",
    [NOTIFICATION_DONE] = "Done",
    [NOTIFICATION_MOOT] = "Moot",
};

Verdict exit_verdict(const Exit *exit) {
    if (exit->stop == STOP_IGNORED)
        return VERDICT_IGNORED;
    if (exit->stop != STOP_NONE)
        return exit->stop >= STOP_POD_ENDED ? VERDICT_STOPPED : VERDICT_INTENDED;
    return exit->certainty == CERTAINTY_AWAITED ? VERDICT_PENDING : VERDICT_FAILURE;
}

Diagnosis exit_diagnosis(const Exit *exit) {
    bool holds = exit->stop == STOP_NONE || exit->stop == STOP_IGNORED || exit->stop == STOP_BY_OTHER;

    return holds ? exit->diagnosis : (Diagnosis){0};
}

bool exit_is_open(const Exit *exit) {
    return exit->stop == STOP_NONE && exit->certainty != CERTAINTY_CONFIRMED;
}

bool exit_is_its_own(const Exit *exit) {
    return exit->oom || exit->spontaneous;
}

bool exit_is_within(const Exit *exit, const Exit *last, usec_t span) {
    return exit->latest_usec <= last->latest_usec && usec_add(exit->usec, span) >= last->latest_usec;
}

bool exit_restarts_all(const Exit *exit, const Container *container) {
    if (exit->create_error)
        return false;
    if (exit->code == EXIT_CODE_UNKNOWN)
        return container_can_restart_all(container);
    return container_restarts_all_after(container, (int32_t)exit->code);
}

static bool exit_is_failure(const Exit *exit, ExitCertainty least) {
    return exit->stop == STOP_NONE && exit->certainty >= least;
}

bool exit_is_trouble(const Exit *exit, ExitCertainty least) {
    return !exit->settled && exit_is_failure(exit, least);
}

static void exit_done(Exit *exit) {
    free(exit->container);
    free(exit->id);
    free(exit->dead_sandbox);
    free(exit->create_error);
    free(exit->sender);
    free(exit->child);
    diagnosis_done(&exit->diagnosis);
}

void exits_done(Exits *exits) {
    FOREACH(exit, exits->items, exits->n)
        exit_done(exit);
    free(exits->items);
    *exits = (Exits){0};
}

const Exit *exits_last_failure(const Exits *exits) {
    for (size_t i = exits->n; i-- > 0;)
        if (exit_verdict(&exits->items[i]) == VERDICT_FAILURE)
            return &exits->items[i];
    return NULL;
}

bool exits_have_only_unknown_failures(const Exits *exits) {
    return exits->older.n_failures > 0 && exits->n < EXITS_MAX && !exits_last_failure(exits);
}

const Exit *exits_first_open(const Exits *exits) {
    FOREACH(exit, exits->items, exits->n)
        if (exit_is_open(exit))
            return exit;
    return NULL;
}

uint64_t exits_count_failures(const Exits *exits) {
    uint64_t n = exits->older.n_failures;

    FOREACH(exit, exits->items, exits->n)
        n += exit_verdict(exit) == VERDICT_FAILURE;
    return n;
}

static void trouble_add(Trouble *trouble, const Exit *exit) {
    if (exit->usec >= trouble->usec)
        *trouble = (Trouble){exit->oom ? CAUSE_OOM : CAUSE_FAILURE, exit->usec};
}

Trouble exits_trouble(const Exits *exits) {
    Trouble trouble = exits->older.trouble;

    FOREACH(exit, exits->items, exits->n)
        if (!exit->settled && exit_verdict(exit) == VERDICT_FAILURE)
            trouble_add(&trouble, exit);
    return trouble;
}

/* The earlier of two times, where 0 is never. */
static usec_t earliest(usec_t a, usec_t b) {
    return a == 0 || b == 0 ? MAX(a, b) : MIN(a, b);
}

/* A rule for a group leaves a pod that is in none to the kubelet. And a release says nothing against a pod. */
static bool is_left_alone(const Exit *exit, const Policy *policy) {
    RuleAction action = rule_lookup_exit(policy, exit).action;

    return action == RULE_RELEASE || (!policy->group && rule_action_is_for_group(action));
}

/* Of the failures that are a matter for a group, the incidents count instead. */
static uint64_t count_failures_until(const Exits *exits, const Exit *last, const Policy *policy, ExitCertainty least) {
    uint64_t n = 0;

    FOREACH(exit, exits->items, exits->n)
        if (exit_is_failure(exit, least) && exit->notification == NOTIFICATION_NONE &&
            exit_is_within(exit, last, policy->failure_limit.span_usec) && !is_left_alone(exit, policy))
            n++;
    return n;
}

usec_t exits_limit_since(const Exits *exits, const Policy *policy, ExitCertainty least) {
    const OlderExits *older = &exits->older;
    const Exit *last = exits_last_failure(exits);
    Rate limit = policy->failure_limit;

    if (limit.span_usec == USEC_INFINITY)
        return 0;
    if (older->limit_since_usec != 0 && older->limit.count == limit.count &&
        older->limit.span_usec == limit.span_usec && !is_left_alone(last ? last : &unknown_failure, policy))
        return older->limit_since_usec;

    FOREACH(exit, exits->items, exits->n)
        if (exit_is_trouble(exit, least) && !is_left_alone(exit, policy) &&
            count_failures_until(exits, exit, policy, least) >= limit.count)
            return exit->counted_usec;
    return 0;
}

void exits_settle(Exits *exits, usec_t before_usec) {
    if (exits->older.trouble.usec <= before_usec)
        exits->older = (OlderExits){.n_failures = exits->older.n_failures};
    FOREACH(exit, exits->items, exits->n)
        if (exit_verdict(exit) == VERDICT_FAILURE && exit->usec <= before_usec)
            exit->settled = true;
}

void exits_forgive(Exits *exits) {
    exits->older = (OlderExits){0};
    FOREACH(exit, exits->items, exits->n)
        if (exit_verdict(exit) == VERDICT_FAILURE) {
            exit->stop = STOP_RELEASED;
            exit->reported = exit_verdict(exit);
        }
}

/* Without this, a pod that fails fast enough would push DeleteDelaySec= ahead of it for ever. */
static void fold_failure(Exits *exits, const Exit *exit, const Policy *policy) {
    OlderExits *older = &exits->older;

    older->n_failures++;
    older->limit_since_usec = exits_limit_since(exits, policy, CERTAINTY_CONFIRMED);
    older->limit = older->limit_since_usec != 0 ? policy->failure_limit : (Rate){0};
    if (exit->settled || exit->certainty != CERTAINTY_CONFIRMED)
        return;
    trouble_add(&older->trouble, exit);
    older->failing_since_usec = earliest(older->failing_since_usec, exit->counted_usec);
}

/* The oldest record that is explained and reported, from the older half; else the oldest of all. */
static Exit *least_needed(const Exits *exits) {
    FOREACH(exit, exits->items, exits->n / 2)
        if (exit->stop != STOP_NONE && exit->reported == exit_verdict(exit))
            return exit;
    return exits->items;
}

Exit *exits_append(Exits *exits, const Policy *policy) {
    if (exits->n >= EXITS_MAX) {
        Exit *exit = least_needed(exits);

        if (exit_verdict(exit) == VERDICT_FAILURE)
            fold_failure(exits, exit, policy);
        exit_done(exit);
        REMOVE(exits->items, exits->n, exit);
    }
    return APPEND(exits->items, exits->n);
}
