#include "policy/state/describe.h"

#include "basic/timespan.h"

usec_t span_round(usec_t span) {
    usec_t unit = span < USEC_PER_SEC ? USEC_PER_MSEC : USEC_PER_SEC;

    return MAX((span + unit / 2) / unit, 1) * unit;
}

const char *exit_killed_by(const Exit *exit) {
    if (exit->killer == KILLER_OOM || exit->killer == KILLER_RUNTIME)
        return killer_names[exit->killer];
    return exit->sender;
}

static char *describe_end(const Exit *exit) {
    DiagnosisKind kind = exit_diagnosis(exit).kind;
    char *text = exit->signal != 0
                     ? xasprintf("died of %s (exit code %" PRIi64 ")", signal_name(exit->signal).text, exit->code)
                     : xasprintf("exited with code %" PRIi64, exit->code);

    if (exit->killer == KILLER_OOM)
        string_extend(&text, " ", "in an OOM kill");
    else if (exit->oom)
        string_extend(&text, " ", "after an OOM kill");
    else if (exit->killer == KILLER_RUNTIME && kind == DIAGNOSIS_NONE)
        string_extend(&text, " ", "when the runtime stopped it");
    else if (exit->killer == KILLER_RUNTIME && kind != DIAGNOSIS_STOPPED_BY_OTHER)
        string_extend(&text, " ", "when the kubelet stopped it");
    else if (exit->sender)
        string_extend(&text, ", ", "sent by %s", exit->sender);
    return text;
}

char *exit_describe_end(const Exit *exit) {
    if (exit->create_error)
        return xasprintf("could not be created: %s", exit->create_error);
    if (exit->code == EXIT_CODE_UNKNOWN)
        return xstrdup("ended, and its record was gone before it could be read");
    if (!exit->ran)
        return xasprintf("exited with code %" PRIi64 " %s", exit->code,
                         exit->oom ? "after an OOM kill" : "without having started");
    return describe_end(exit);
}

char *exit_describe(const Exit *exit) {
    Diagnosis diagnosis = exit_diagnosis(exit);

    if (exit->create_error || exit->code == EXIT_CODE_UNKNOWN || !exit->ran)
        return diagnosis.text ? xstrdup(diagnosis.text) : exit_describe_end(exit);

    _cleanup_free_ char *end = describe_end(exit);
    _cleanup_free_ char *memory = exit->oom && !diagnosis.text ? memory_use_describe(exit->memory) : NULL;
    char *text = xstrdup(diagnosis.text);

    string_extend(&text, ". It ", "%s", end);
    if (exit->child)
        string_extend(&text, ", ", "in its child process %s", exit->child);
    string_extend(&text, ", ", "%s into its run", FORMAT_SPAN(span_round(exit->run_usec)));
    if (memory)
        string_extend(&text, ", ", "with %s", memory);
    return text;
}

/* A diagnosis' own remedy speaks of the container's limit. */
void message_add_remedy(char **message, DiagnosisKind diagnosis, OomScope scope) {
    if (diagnosis != DIAGNOSIS_NONE && (scope != OOM_SCOPE_NODE || diagnosis == DIAGNOSIS_MEMORY_VOLUME))
        string_extend(message, " ", "%s", diagnosis_remedies[diagnosis]);
    if (scope != OOM_SCOPE_UNKNOWN && (scope != OOM_SCOPE_CONTAINER || diagnosis == DIAGNOSIS_NONE))
        string_extend(message, " ", "%s", oom_scope_advice[scope]);
}

char *exits_describe_count(const Exits *exits, const Exit *last, Rate limit) {
    usec_t first = last->latest_usec;
    uint64_t n = 0;

    if (limit.span_usec == USEC_INFINITY || last->notification != NOTIFICATION_NONE)
        return NULL;
    FOREACH(exit, exits->items, exits->n)
        if (exit == last || (exit_verdict(exit) == VERDICT_FAILURE && exit_is_within(exit, last, limit.span_usec))) {
            first = MIN(first, exit->usec);
            n++;
        }

    char *text = n == 1
                     ? xstrdup("1 failure")
                     : xasprintf("%" PRIu64 " failures in %s", n, FORMAT_SPAN(span_round(last->latest_usec - first)));
    string_extend(&text, ", ", "limit %" PRIu64 "/%s", limit.count, FORMAT_SPAN(limit.span_usec));
    return text;
}

const Exit *history_culprit(const History *history, Cause cause) {
    const Exit *last = NULL;

    FOREACH(exit, history->exits.items, history->exits.n)
        if (exit_verdict(exit) == VERDICT_FAILURE && (!last || exit->latest_usec >= last->latest_usec))
            last = exit;
    if (!last)
        return NULL;
    if (cause == CAUSE_OOM)
        return last->oom && streq(history_last_oom(history)->oom.id, last->id) ? last : NULL;
    if (cause_has(cause, CAUSE_IS_DEADLINE))
        return last->settled ? NULL : last;
    return cause_has(cause, CAUSE_NAMES_EXIT) ? last : NULL;
}

Finding history_finding(const History *history, Cause cause) {
    const Exit *culprit = history_culprit(history, cause);
    const ContainerHistory *past = history_last_oom(history);

    if (culprit)
        return (Finding){culprit->container, culprit->diagnosis, culprit->oom_scope};
    return cause == CAUSE_OOM ? (Finding){past->name, past->oom.diagnosis, past->oom.shortage.scope} : (Finding){0};
}

static char *describe_survived_oom(const History *history) {
    const ContainerHistory *past = history_last_oom(history);

    if (!past->name)
        return NULL;
    if (past->oom.diagnosis.text)
        return xasprintf("container %s %s", past->name, past->oom.diagnosis.text);

    char *text = xasprintf("container %s ran out of memory", past->name);
    _cleanup_free_ char *memory = memory_use_describe(past->oom.shortage.memory);

    if (memory)
        string_extend(&text, ", ", "with %s", memory);
    if (past->oom.shortage.scope != OOM_SCOPE_UNKNOWN)
        string_extend(&text, ", ", "at the %s's limit", oom_scope_names[past->oom.shortage.scope]);
    return text;
}

char *history_describe_cause(const History *history, const Policy *policy, Cause cause) {
    const Exit *culprit = history_culprit(history, cause);

    if (!culprit)
        return cause == CAUSE_OOM ? describe_survived_oom(history) : NULL;

    _cleanup_free_ char *count = exits_describe_count(&history->exits, culprit, policy->failure_limit);
    _cleanup_free_ char *how = exit_describe(culprit);
    char *text =
        culprit->container ? xasprintf("container %s %s", culprit->container, how) : xstrdup("the sandbox died");

    if (culprit->oom_scope != OOM_SCOPE_UNKNOWN)
        string_extend(&text, ", ", "at the %s's limit", oom_scope_names[culprit->oom_scope]);
    if (count)
        string_extend(&text, " ", "(%s)", count);
    else
        string_extend(&text, " ", "(failure %" PRIu64 " of this pod)", exits_count_failures(&history->exits));
    return text;
}

char *cause_explain(Cause cause, const char *facts) {
    return facts ? xasprintf("%s (%s)", causes[cause].phrase, facts) : xstrdup(causes[cause].phrase);
}

char *cause_report(const char *what, Cause cause, const char *facts) {
    bool leads = !isempty(facts) &&
                 (cause_has(cause, CAUSE_NAMES_EXIT) || cause_has(cause, CAUSE_IS_DEADLINE) || cause == CAUSE_OOM);
    _cleanup_free_ char *why = cause_explain(cause, leads ? NULL : facts);

    if (!leads)
        return xasprintf("%s because %s", what, why);
    return xasprintf("%c%s. %s because %s", *facts >= 'a' && *facts <= 'z' ? *facts - 'a' + 'A' : *facts, facts + 1,
                     what, why);
}
