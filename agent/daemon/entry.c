#include "agent/daemon/entry.h"

#include "agent/base/crash.h"
#include "agent/base/journal.h"
#include "agent/daemon/confirm.h"
#include "agent/daemon/judge.h"
#include "agent/daemon/log-expiry.h"
#include "agent/daemon/manager.h"
#include "agent/daemon/metrics.h"
#include "agent/daemon/report.h"
#include "agent/daemon/risk.h"
#include "agent/daemon/runtime-check.h"
#include "agent/daemon/sharing.h"
#include "agent/kube/decode.h"
#include "agent/runtime/runtime.h"
#include "agent/store/saved-logs.h"
#include "agent/store/store.h"

#define LOG_QUOTES_MAX 8

const RuntimeView *entry_view(const Entry *entry) {
    return &entry->runtime->view;
}

void entry_wake(Entry *entry) {
    timer_advance(&entry->timer, 0);
}

void entry_save(Entry *entry) {
    Manager *manager = entry->manager;
    _cleanup_json_ cJSON *json = ledger_encode_pod(&entry->ref, &entry->history);
    _cleanup_free_ char *text = json_print(json);
    uint64_t hash = string_hash(text);

    if (hash == entry->stored_hash)
        return;

    uint64_t ticket = store_put_pod(manager->store, &entry->ref, TAKE_PTR(json));
    entry->stored = true;
    entry->stored_hash = hash;
    if (entry->queued_revision == entry->history.revision)
        return;

    if (entry->ticket == 0)
        LIST_INSERT_HEAD(&manager->unrecorded, entry, unrecorded_link);
    entry->ticket = ticket;
    entry->queued_revision = entry->history.revision;
}

void entries_recorded(Manager *manager) {
    for (Entry *entry = LIST_FIRST(&manager->unrecorded), *next = NULL; entry; entry = next) {
        next = LIST_NEXT(entry, unrecorded_link);
        if (!store_has_written(manager->store, entry->ticket))
            continue;
        entry->recorded_revision = entry->queued_revision;
        entry->ticket = 0;
        LIST_REMOVE(entry, unrecorded_link);
        entry_wake(entry);
    }
}

static void report_outcome(Entry *entry, const Outcome *outcome) {
    FOREACH(notice, outcome->notices, outcome->n_notices) {
        report_notice(entry, notice, NULL);
        if (notice->event == EVENT_AFFINITY_DRIFT || notice->event == EVENT_AFFINITY_RESTORED)
            risk_touch(entry->manager);
    }
}

static void report_debug(Entry *entry, const Outcome *outcome) {
    uint64_t hash = string_hash(outcome->debug);

    if (outcome->debug && hash != entry->debug_hash)
        journal_debug(&entry->ref, "%s", outcome->debug);
    entry->debug_hash = hash;
}

static void wake_at(Entry *entry, usec_t when) {
    if (when != 0 && when != USEC_INFINITY)
        timer_advance(&entry->timer, usec_sub(when, clock_now()));
}

static void on_status_written(void *userdata, const cJSON *pod, const char *refusal) {
    Entry *entry = userdata;

    if (pod)
        (void)entry_take_reply(entry, pod);
    if (refusal) {
        _cleanup_free_ char *message = xasprintf("The pod's status cannot be written: %s", refusal);

        report_notice(entry, &(Notice){.event = EVENT_ACTION_FAILED, .message = message}, NULL);
    }
    entry_wake(entry);
}

static bool can_be_judged(const Entry *entry) {
    const Manager *manager = entry->manager;

    return entry->pod && manager->node && runtime_check_has_passed(manager->runtime_check);
}

static void forget_logs(Entry *entry) {
    executor_stop_saving(entry->executor);
    labels_done(&entry->log_quotes);
    events_forget_quotes(entry->manager->events, entry->ref.uid);
    /* Not in a child: once the ledger knows of the release, nothing would remove them after a crash. */
    saved_logs_forget(SAVED_LOGS_DIR, &entry->ref);
}

static void reconcile(Entry *entry) {
    _cleanup_(outcome_done) Outcome outcome = {0};
    Block was_blocked[] = {entry->deletion.block, entry->restart.block};

    if (!can_be_judged(entry)) {
        report_ooms(entry, NULL);
        return;
    }

    judge_reconcile(entry, &outcome);
    entry->deletion = outcome.deletion;
    entry->restart = outcome.restart;
    timer_stop(&entry->timer);
    wake_at(entry, outcome.wake_usec);

    if (outcome.forget_logs)
        forget_logs(entry);
    report_ooms(entry, &outcome);
    report_outcome(entry, &outcome);
    report_debug(entry, &outcome);
    entry_save(entry);
    if (was_blocked[0] != entry->deletion.block || was_blocked[1] != entry->restart.block)
        metrics_touch(entry->manager->metrics);

    wake_at(entry, status_write(entry->manager->api, &entry->status_writer, entry->pod, &outcome.patch,
                                &(StatusHandlers){on_status_written, entry}));
    wake_at(entry, executor_sync(entry->executor, outcome.steps, outcome.n_steps));
}

/* A list from the server's cache may lack a pod, so its history stays for as long as anything of it runs. */
static void entry_remove_if_gone(Entry *entry) {
    Manager *manager = entry->manager;
    _cleanup_(outcome_done) Outcome outcome = {0};

    if (!manager->sources[SOURCE_PODS].up)
        return;

    policy_pod_gone(&entry->ref, &entry->history, &manager->limiter, manager->config->delete_limit, clock_now(),
                    &outcome);
    report_outcome(entry, &outcome);
    if (outcome.n_notices > 0)
        entry_save(entry);

    if (!manager->sources[SOURCE_RUNTIME].up || runtime_view_is_live(entry_view(entry)) || entry->n_oom_reports > 0)
        return;
    if (entry->stored)
        store_remove_pod(manager->store, &entry->ref);
    runtime_refresh(manager->runtime, entry->runtime);
    entry_free(entry);
}

static void on_timer(void *userdata) {
    Entry *entry = userdata;
    Sharing *sharing = entry->manager->sharing;

    reconcile(entry);
    if (!entry->pod)
        entry_remove_if_gone(entry);
    sharing_touch(sharing);
}

static Subject describe_subject(void *userdata) {
    const Entry *entry = userdata;

    return (Subject){
        entry->pod,     &entry->policy, entry_view(entry), entry->runtime->refreshed_usec, entry->manager->config,
        &entry->history};
}

static void on_confirm_wanted(void *userdata) {
    confirm_start(userdata);
}

static void on_view_outdated(void *userdata) {
    Entry *entry = userdata;

    runtime_refresh(entry->manager->runtime, entry->runtime);
}

static void note_saved_log(Entry *entry, const char *id, const char *quote) {
    if (entry->log_quotes.n == LOG_QUOTES_MAX)
        labels_done(&entry->log_quotes);
    labels_set(&entry->log_quotes, id, string_or(quote, NULL));
    log_expiry_arm(entry->manager->log_expiry);
}

static void on_step_finished(void *userdata, const Step *step, StepResult result, const char *message) {
    Entry *entry = userdata;
    _cleanup_(outcome_done) Outcome outcome = {0};
    Facts facts = judge_facts(entry);

    if (step->kind == STEP_SAVE_LOG && result == STEP_DONE)
        note_saved_log(entry, step->id, message);
    policy_step_finished(&facts, &entry->history, &entry->manager->limiter, step, result,
                         string_or(message, "no reason is known"), &outcome);
    report_outcome(entry, &outcome);
    report_debug(entry, &outcome);
    entry_save(entry);
    entry_wake(entry);
}

void entry_recall_steps(Entry *entry) {
    if (entry->executor)
        executor_recall(entry->executor);
}

static void entry_stop_work(Entry *entry) {
    executor_free(TAKE_PTR(entry->executor));
    gauges_unwatch(&entry->gauge);
    confirm_cancel(entry);
    status_cancel(&entry->status_writer);
}

void entry_note_oom(Entry *entry, const char *container, const OomKill *kill) {
    OomReport *report = NULL;

    history_note_oom(&entry->history, container, kill->ids[0], kill->count, kill->shortages[0], clock_now());
    if (entry->shadow)
        history_note_oom(&entry->shadow->history, container, kill->ids[0], kill->count, kill->shortages[0],
                         clock_now());
    entry->manager->counters.ooms += kill->count;

    FOREACH(waiting, entry->oom_reports, entry->n_oom_reports)
        if (streq(waiting->kill.ids[0], kill->ids[0]))
            report = waiting;
    if (report) {
        /* A storm: the entry is due to be reconciled when it may report again. */
        report->kill.count += kill->count;
        return;
    }

    *APPEND(entry->oom_reports, entry->n_oom_reports) = (OomReport){xstrdup(container), *kill};
    entry_wake(entry);
}

void entry_resolve_policy(Entry *entry) {
    entry->deletion = entry->restart = (Intent){0};
    judge_resolve(entry);
    if (entry->pod && entry->policy.event_log_lines == 0)
        labels_done(&entry->log_quotes);
    entry_wake(entry);
}

void entry_set_pod(Entry *entry, Pod *pod) {
    Manager *manager = entry->manager;

    bool is_other = !pod || !streq(pod->ref.uid, entry->ref.uid);

    /* An eviction that is still queued must not be taken for the one that has ended the pod. */
    if (is_other || pod->terminating) {
        entry_recall_steps(entry);
        /* The watch can bring the news of an eviction before its reply does. */
        if (entry->history.eviction.state == EVICTION_SENDING)
            crash_point_at("after", step_names[STEP_EVICT]);
    }
    if (is_other)
        entry_stop_work(entry);
    if (pod && !entry->executor)
        entry->executor = executor_new(
            manager->api, runtime_transport(manager->runtime),
            &(ExecutorHandlers){describe_subject, on_confirm_wanted, on_view_outdated, on_step_finished, entry});
    if (!pod) {
        entry->forecast = FORECAST_MATCHES;
        metrics_touch(manager->metrics);
    }
    if (manager->any_mismatch || manager->node_deleted || (manager->node && manager->node->taints.n > 0))
        risk_touch(manager);

    pod_free(entry->pod);
    entry->pod = pod;
    if (pod)
        pod_ref_copy(&entry->ref, &pod->ref);
    entry_resolve_policy(entry);
}

bool entry_take_reply(Entry *entry, const cJSON *json) {
    _cleanup_(pod_freep) Pod *pod = NULL;
    Error error;

    if (pod_decode(json, &pod, &error) < 0 || !streq(pod->ref.uid, entry->ref.uid))
        return false;
    if (pod->version > entry->pod->version)
        entry_set_pod(entry, TAKE_PTR(pod));
    return true;
}

Entry *entry_ensure(Manager *manager, const char *namespace, const char *name, const char *runtime_uid) {
    _cleanup_free_ char *key = pod_key(namespace, name, runtime_uid);
    Entry *entry = map_get(&manager->entries_by_key, key);

    if (entry)
        return entry;

    entry = NEW(Entry);
    entry->manager = manager;
    entry->key = TAKE_PTR(key);
    entry->ref = (PodRef){.namespace = xstrdup(namespace),
                          .name = xstrdup(name),
                          .uid = xstrdup(runtime_uid),
                          .runtime_uid = xstrdup(runtime_uid)};
    entry->runtime = runtime_acquire(manager->runtime, &(CriPod){namespace, name, runtime_uid}, entry);
    /* Of a pod that the ledger does not know, the runs that a reboot ended cannot be told from crashes. */
    if (manager->store)
        entry->history.counts_from_usec =
            MAX(store_born_usec(manager->store), usec_sub(clock_now(), clock_monotonic()));
    timer_init(&entry->timer, on_timer, entry);
    map_put(&manager->entries_by_key, entry->key, entry);
    LIST_INSERT_HEAD(&manager->entries, entry, link);
    return entry;
}

void entry_free(Entry *entry) {
    entry_stop_work(entry);
    timer_done(&entry->timer);
    map_remove(&entry->manager->entries_by_key, entry->key, entry);
    LIST_REMOVE(entry, link);
    if (entry->ticket != 0)
        LIST_REMOVE(entry, unrecorded_link);
    entry->runtime->owner = NULL;

    FOREACH(report, entry->oom_reports, entry->n_oom_reports)
        free(report->container);
    free(entry->oom_reports);
    labels_done(&entry->log_quotes);
    history_done(&entry->history);
    policy_done(&entry->policy);
    shadow_free(entry->shadow);
    pod_free(entry->pod);
    pod_ref_done(&entry->ref);
    free(entry->key);
    free(entry);
}
