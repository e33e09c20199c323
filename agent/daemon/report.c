#include "agent/daemon/report.h"

#include "agent/base/journal.h"
#include "agent/base/pace.h"
#include "agent/daemon/manager.h"
#include "agent/daemon/metrics.h"

#define OOM_PACE_USEC USEC_PER_SEC
#define OOM_PACE_BURST 20

static void count_notice(Counters *counters, const Notice *notice) {
    uint64_t *results = counters->actions[notice->action][notice->cause];

    if (notice->event == EVENT_CONTAINER_FAILED || notice->event == EVENT_SANDBOX_LOST)
        counters->failures++;
    else if (notice->event == EVENT_ACTION_BLOCKED)
        results[RESULT_BLOCKED]++;
    else if (notice->event == EVENT_ACTION_FAILED && notice->action != ACTION_NONE)
        results[RESULT_FAILED]++;
    else if (notice->event == EVENT_DELETED || notice->event == EVENT_RESTARTED || notice->event == EVENT_RECYCLED)
        results[notice->dry_run ? RESULT_DRY_RUN : RESULT_DONE]++;
}

void report_notice(Entry *entry, const Notice *notice, const Strv *more) {
    Manager *manager = entry->manager;
    const PodRef *ref = &entry->ref;
    const char *reason = event_names[notice->event];
    bool warning = event_is_warning(notice->event);

    journal_notice(ref, notice, more);
    count_notice(&manager->counters, notice);
    metrics_touch(manager->metrics);

    _cleanup_free_ char *variant =
        xasprintf("%s/%s/%d", string_or(notice->container, ""), string_or(notice->reason, ""), notice->dry_run);
    events_add(manager->events, &(EventSubject){"v1", "Pod", ref->namespace, ref->name, ref->uid}, reason, variant,
               warning, notice->message);

    if (notice->event == EVENT_DELETED && ref->owner_name && ref->owner_kind) {
        _cleanup_free_ char *message = xasprintf("%s: %s", ref->name, notice->message);

        events_add(
            manager->events,
            &(EventSubject){ref->owner_api_version, ref->owner_kind, ref->namespace, ref->owner_name, ref->owner_uid},
            reason, ref->uid, warning, message);
    }
}

static void report_oom(Entry *entry, const OomReport *report, const Outcome *outcome) {
    const OomKill *kill = &report->kill;
    _cleanup_(strv_done) Strv more = {0};
    _cleanup_free_ char *victim = kill->count > 1 ? xasprintf("%" PRIu64 " processes", kill->count)
                                  : kill->pid > 0 ? xasprintf("%s (PID %" PRIu32 ")", kill->comm, kill->pid)
                                                  : xstrdup("a process");
    _cleanup_free_ char *message =
        xasprintf("The kernel killed %s in container %s for lack of memory.", victim, report->container);
    Notice notice = {
        .event = EVENT_OOM_KILLED,
        .reason = "OOMKilled",
        .container = report->container,
        .container_id = (char *)kill->ids[0],
        .message = message,
    };

    *APPEND(more.items, more.n) = xasprintf("OOM_COUNT=%" PRIu64, kill->count);
    if (kill->pid > 0) {
        *APPEND(more.items, more.n) = xasprintf("OOM_PID=%" PRIu32, kill->pid);
        *APPEND(more.items, more.n) = xasprintf("OOM_COMM=%s", kill->comm);
    }
    if (outcome)
        outcome_verdict(outcome, &entry->policy, CAUSE_OOM, &notice);
    report_notice(entry, &notice, &more);
    free(notice.rule);
}

void report_ooms(Entry *entry, const Outcome *outcome) {
    while (entry->n_oom_reports > 0) {
        usec_t wait = pace_take(&entry->oom_report_usec, OOM_PACE_USEC, OOM_PACE_BURST, clock_now());

        if (wait > 0) {
            timer_advance(&entry->timer, wait);
            return;
        }
        report_oom(entry, entry->oom_reports, outcome);
        free(entry->oom_reports->container);
        REMOVE(entry->oom_reports, entry->n_oom_reports, entry->oom_reports);
    }
}

void report_node(Manager *manager, Event event, const char *reason, const char *message) {
    const Node *node = manager->node;

    journal_event(event, reason, "%s", message);
    /* kubectl describe finds a Node's events by its name in place of its UID. */
    if (node)
        events_add(manager->events, &(EventSubject){"v1", "Node", NULL, node->name, node->name}, event_names[event],
                   reason, event_is_warning(event), message);
}
