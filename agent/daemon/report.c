#include "agent/daemon/report.h"

#include "agent/base/journal.h"
#include "agent/base/pace.h"
#include "agent/daemon/manager.h"
#include "agent/daemon/metrics.h"
#include "agent/daemon/node-condition.h"
#include "policy/state/rule-lookup.h"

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
    else if (event_is_action(notice->event) && notice->shadow)
        results[RESULT_SHADOW]++;
    else if (event_is_action(notice->event))
        results[notice->dry_run ? RESULT_DRY_RUN : RESULT_DONE]++;
}

/* The lines of the run that the action was about or, where it names none, of any. */
static const char *find_log_quote(const Entry *entry, const Notice *notice) {
    const Labels *quotes = &entry->log_quotes;

    if (!event_is_action(notice->event) || notice->dry_run || quotes->n == 0)
        return NULL;
    return notice->container_id ? labels_get(quotes, notice->container_id) : quotes->items[0].value;
}

static void add_event(Entry *entry, const Notice *notice, const EventSubject *subject, const char *variant,
                      const char *message) {
    Events *events = entry->manager->events;
    const char *quote = find_log_quote(entry, notice);

    events_add(events, subject, notice_event_reason(notice), variant, event_is_warning(notice->event), message);
    if (quote)
        events_quote_log(events, entry->driver.ref.uid, quote);
}

/* A deleted pod's own Events are hard to find, since its name is gone with it. */
static void report_to_owners(Entry *entry, const Notice *notice, const char *text) {
    const PodRef *ref = &entry->driver.ref;
    const EventSubject owners[] = {
        {ref->owner_api_version, ref->owner_kind, ref->namespace, ref->owner_name, ref->owner_uid},
        {"apps/v1", "Deployment", ref->namespace, ref->deployment, NULL},
        {"serving.knative.dev/v1", "Revision", ref->namespace, ref->revision, ref->revision_uid},
    };
    _cleanup_free_ char *message = xasprintf("%s: %s", ref->name, text);

    FOREACH(owner, owners, ELEMENTSOF(owners))
        if (owner->kind && owner->name)
            add_event(entry, notice, owner, ref->uid, message);
}

void report_notice(Entry *entry, const Notice *notice, const Strv *more) {
    Manager *manager = entry->manager;
    const PodRef *ref = &entry->driver.ref;

    journal_notice(ref, notice, more);
    count_notice(&manager->counters, notice);
    metrics_touch(manager->metrics);
    if (notice->shadow)
        return;
    workloads_count_notice(&manager->workloads, ref, notice, clock_now());
    if (notice->event == EVENT_DELETED)
        node_condition_touch(manager->node_condition);

    _cleanup_free_ char *text = notice_format_event(notice, api_node_name(manager->api));
    _cleanup_free_ char *variant = xasprintf("%s/%s/%d/%" PRIi32 "/%" PRIu64 "/%u/%u", string_or(notice->container, ""),
                                             string_or(notice->reason, ""), notice->dry_run, notice->exit_code,
                                             notice->signal, notice->oom_scope, notice->diagnosis);
    add_event(entry, notice, &(EventSubject){"v1", "Pod", ref->namespace, ref->name, ref->uid}, variant, text);
    if (notice->event == EVENT_DELETED || notice->event == EVENT_DELETION_STUCK ||
        streq(notice->reason, blocks[BLOCK_GAVE_UP].name))
        report_to_owners(entry, notice, text);
    if (event_is_action(notice->event) && !notice->dry_run)
        labels_done(&entry->log_quotes);
}

static void add_verdict(const PodDriver *driver, const Outcome *outcome, Notice *notice) {
    const ContainerHistory *past = history_container(&driver->history, notice->container);

    if (past)
        notice->origin = xstrdup(rule_lookup_oom(&driver->policy, &driver->history, past).origin);
    outcome_verdict(outcome, &driver->policy, clock_now(), notice);
}

static Diagnosis find_diagnosis(const Entry *entry, const OomReport *report) {
    const ContainerHistory *past = history_container(&entry->driver.history, report->container);

    return past && !report->is_of_exec && streq(past->oom.id, report->kill.ids[0]) ? past->oom.diagnosis
                                                                                   : (Diagnosis){0};
}

static char *describe_oom(const OomReport *report, Diagnosis diagnosis) {
    const OomKill *kill = &report->kill;
    _cleanup_free_ char *victim = kill->count > 1 ? xasprintf("%" PRIu64 " processes", kill->count)
                                  : kill->pid > 0 ? xasprintf("%s (PID %" PRIu32 ")", kill->comm, kill->pid)
                                                  : xstrdup("a process");
    _cleanup_free_ char *memory = memory_use_describe(kill->shortages[0].memory);

    if (diagnosis.text)
        return xasprintf("Container %s %s. The kernel killed %s (OOM).", report->container, diagnosis.text, victim);
    return xasprintf("The kernel killed %s in container %s for lack of memory (OOM)%s%s.%s", victim, report->container,
                     memory ? ", at " : "", string_or(memory, ""),
                     report->is_of_exec
                         ? " That was part of an exec, a hook or a probe, so it does not count against the pod."
                         : "");
}

static void report_oom(Entry *entry, const OomReport *report, const Outcome *outcome) {
    const OomKill *kill = &report->kill;
    const RunVitals *vitals = pod_vitals_find(entry->driver.vitals, kill->ids[0]);
    _cleanup_free_ char *chart = vitals && !report->is_of_exec ? memory_history_format(&vitals->memory) : NULL;
    _cleanup_(strv_done) Strv more = {0};
    Diagnosis diagnosis = find_diagnosis(entry, report);
    Notice notice = {
        .event = EVENT_OOM_KILLED,
        .reason = "OOMKilled",
        .container = report->container,
        .container_id = (char *)kill->ids[0],
        .message = describe_oom(report, diagnosis),
        .oom_scope = kill->shortages[0].scope,
        .memory = kill->shortages[0].memory,
    };

    *APPEND(more.items, more.n) = xasprintf("OOM_COUNT=%" PRIu64, kill->count);
    if (kill->pid > 0) {
        *APPEND(more.items, more.n) = xasprintf("OOM_PID=%" PRIu32, kill->pid);
        *APPEND(more.items, more.n) = xasprintf("OOM_COMM=%s", kill->comm);
    }
    if (chart) {
        *APPEND(more.items, more.n) = xasprintf("MEMORY_HISTORY=%s", chart);
        *APPEND(more.items, more.n) =
            xasprintf("MEMORY_HISTORY_SECONDS=%" PRIu64, memory_history_span(&vitals->memory) / USEC_PER_SEC);
    }
    if (!report->is_of_exec)
        notice_add_finding(&notice, (Finding){report->container, diagnosis, notice.oom_scope});
    if (outcome && !report->is_of_exec)
        add_verdict(&entry->driver, outcome, &notice);
    report_notice(entry, &notice, &more);
    free(notice.origin);
    free(notice.message);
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
