/* Reports each verdict on an exit once, and again if later news changes it. */
#include "policy/observe/verdict-reports.h"

#include "policy/state/describe.h"

static void notice_set_run(const Pass *pass, Notice *notice, const Exit *exit) {
    const Instance *instance = runtime_view_find(pass->runtime, exit->id);

    notice_set_exit(notice, exit);
    notice_add_finding(notice, (Finding){exit->container, exit_diagnosis(exit), exit->oom_scope});
    notice->log_path = instance ? xstrdup(instance->log_path) : NULL;
}

static char *describe_failure(const Exit *exit) {
    if (!exit->container)
        return xstrdup("The pod's sandbox died, which ends all of its containers");

    _cleanup_free_ char *how = exit_describe(exit);
    return xasprintf("Container %s %s", exit->container, how);
}

static void report_failure(Pass *pass, const Exit *exit, uint64_t number) {
    _cleanup_free_ char *what = describe_failure(exit);
    RuleMatch match = rule_lookup_exit(pass->policy, exit);
    _cleanup_free_ char *count = exits_describe_count(&pass->history->exits, exit, pass->policy->failure_limit);
    Notice *notice = outcome_notice(pass->outcome, exit->container ? EVENT_CONTAINER_FAILED : EVENT_SANDBOX_LOST,
                                    "%s (failure %" PRIu64 " of this pod%s%s).", what, number, count ? "; " : "",
                                    string_or(count, ""));

    pass->new_trouble = true;
    notice_set_rule(notice, &match, exit);
    if (!exit->container) {
        notice->reason = event_names[EVENT_SANDBOX_LOST];
        return;
    }
    notice->reason = exit->oom ? "OOMKilled" : "Crashed";
    notice_set_run(pass, notice, exit);
}

static void report_ignored(Pass *pass, const Exit *exit) {
    RuleMatch match = rule_lookup_exit(pass->policy, exit); /* it has been applied in this pass */
    _cleanup_free_ char *what = describe_failure(exit);
    Notice *notice =
        outcome_notice(pass->outcome, EVENT_EXIT_IGNORED, "%s. By the rule at %s that %s as a failure.", what,
                       match.origin, exit->reported == VERDICT_FAILURE ? "no longer counts" : "does not count");

    notice->reason = stop_names[STOP_IGNORED];
    notice_set_run(pass, notice, exit);
    notice_set_rule(notice, &match, exit);
}

static char *describe_stop(const Pod *pod, Stop stop) {
    switch (stop) {
    case STOP_POD_ENDED:
        if (!pod->end_reason)
            return xstrdup("the kubelet ended the pod; its status gives no reason, but its Events do");
        return xasprintf("the kubelet ended the pod (%s%s%s)", pod->end_reason, pod->end_message ? ": " : "",
                         string_or(pod->end_message, ""));
    case STOP_IMAGE_CHANGED:
        return xstrdup("its image was edited");
    case STOP_RESIZED:
        return xstrdup("it was resized");
    case STOP_RESTART_ALL:
        return xstrdup("a rule restarts all containers of the pod");
    case STOP_DELETION:
        return xstrdup("the pod was deleted");
    case STOP_REBOOT:
        return xstrdup("the node went down");
    case STOP_SANDBOX:
        return xstrdup("the pod's sandbox died");
    case STOP_COMPLETED:
        return xstrdup("the pod's main containers had finished");
    default:
        return xstrdup("the pod's spec was edited");
    }
}

static void report_stop(Pass *pass, const Exit *exit) {
    const Pod *pod = pass->pod;
    _cleanup_free_ char *why = describe_stop(pod, exit->stop);
    _cleanup_free_ char *what = exit->stop >= STOP_PEER_LOST
                                    ? describe_failure(exit)
                                    : xasprintf("Container %s was stopped because %s", exit->container, why);

    if (exit->stop == STOP_PEER_LOST)
        string_extend(&what, ", ", "after its group had lost another member");

    Notice *notice =
        outcome_notice(pass->outcome, EVENT_CONTAINER_STOPPED, "%s. %s", what,
                       exit->reported == VERDICT_FAILURE ? "It was reported as a failure, and no longer counts as one."
                                                         : "That does not count as a failure.");

    notice->reason = exit->stop == STOP_POD_ENDED && pod->end_reason ? pod->end_reason : stop_names[exit->stop];
    notice_set_run(pass, notice, exit);
}

void verdicts_report(Pass *pass) {
    Exits *exits = &pass->history->exits;
    uint64_t n_failures = exits->older.n_failures;

    FOREACH(exit, exits->items, exits->n)
        n_failures += exit->reported == VERDICT_FAILURE && exit_verdict(exit) == VERDICT_FAILURE;

    FOREACH(exit, exits->items, exits->n) {
        Verdict verdict = exit_verdict(exit);

        exit->just_confirmed = false;
        if (verdict == exit->reported || (verdict == VERDICT_FAILURE && exit->awaits_blame))
            continue;
        if (verdict == VERDICT_FAILURE)
            report_failure(pass, exit, ++n_failures);
        else if (verdict == VERDICT_IGNORED)
            report_ignored(pass, exit);
        else if (exit->container && (verdict == VERDICT_STOPPED || exit->reported == VERDICT_FAILURE))
            report_stop(pass, exit);
        exit->reported = verdict;
    }
}
