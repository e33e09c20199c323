#include "agent/daemon/entry.h"

#include "agent/base/crash.h"
#include "agent/base/journal.h"
#include "agent/daemon/confirm.h"
#include "agent/daemon/log-expiry.h"
#include "agent/daemon/manager.h"
#include "agent/daemon/metrics.h"
#include "agent/daemon/report.h"
#include "agent/daemon/risk.h"
#include "agent/daemon/runtime-check.h"
#include "agent/daemon/sharing.h"
#include "agent/hold/hold.h"
#include "agent/kube/decode.h"
#include "agent/runtime/runtime.h"
#include "agent/store/saved-logs.h"
#include "agent/store/store.h"
#include "agent/wipe/start-hold.h"

#define LOG_QUOTES_MAX 8

const RuntimeView *entry_view(const Entry *entry) {
    return &entry->runtime->view;
}

void entry_wake(Entry *entry) {
    timer_advance(&entry->timer, 0);
}

void entry_save(Entry *entry) {
    Manager *manager = entry->manager;
    _cleanup_json_ cJSON *json = ledger_encode_pod(&entry->driver.ref, &entry->driver.history);
    uint64_t hash = json_hash(json);

    if (hash == entry->stored_hash)
        return;

    uint64_t ticket = store_put_pod(manager->store, &entry->driver.ref, TAKE_PTR(json));
    entry->stored = true;
    entry->stored_hash = hash;
    if (!pod_driver_queue_revision(&entry->driver))
        return;

    if (entry->ticket == 0)
        LIST_INSERT_HEAD(&manager->unrecorded, entry, unrecorded_link);
    entry->ticket = ticket;
}

void entries_recorded(Manager *manager) {
    for (Entry *entry = LIST_FIRST(&manager->unrecorded), *next = NULL; entry; entry = next) {
        next = LIST_NEXT(entry, unrecorded_link);
        if (!store_has_written(manager->store, entry->ticket))
            continue;
        entry->ticket = 0;
        LIST_REMOVE(entry, unrecorded_link);
        pod_driver_note_recorded(&entry->driver, entry->driver.queued_revision);
    }
}

static void report_debug(Entry *entry, const Outcome *outcome) {
    uint64_t hash = string_hash(outcome->debug);

    if (outcome->debug && hash != entry->debug_hash)
        journal_debug(&entry->driver.ref, "%s", outcome->debug);
    entry->debug_hash = hash;
}

static void forget_logs(Entry *entry) {
    labels_done(&entry->log_quotes);
    events_forget_quotes(entry->manager->events, entry->driver.ref.uid);
    /* Not in a child: once the ledger knows of the release, nothing would remove them after a crash. */
    saved_logs_forget(SAVED_LOGS_DIR, &entry->driver.ref);
}

static void report_outcome(void *userdata, const Outcome *outcome) {
    Entry *entry = userdata;

    if (outcome->forget_logs)
        forget_logs(entry);
    FOREACH(notice, outcome->notices, outcome->n_notices) {
        report_notice(entry, notice, NULL);
        if (notice->event == EVENT_AFFINITY_DRIFT || notice->event == EVENT_AFFINITY_RESTORED)
            risk_touch(entry->manager);
    }
    report_debug(entry, outcome);
}

static void wake_at(void *userdata, usec_t when) {
    if (when != 0 && when != USEC_INFINITY)
        timer_advance(&((Entry *)userdata)->timer, usec_sub(when, clock_now()));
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

    return entry->driver.pod && manager->node && !manager->is_leaving &&
           runtime_check_has_passed(manager->runtime_check);
}

static void on_reconciled(void *userdata, Outcome *outcome) {
    Entry *entry = userdata;

    report_ooms(entry, outcome);
    report_outcome(entry, outcome);
    wake_at(entry, status_write(entry->manager->api, &entry->status_writer, entry->driver.pod, &outcome->patch,
                                &(StatusHandlers){on_status_written, entry}));
}

static void reconcile(Entry *entry) {
    Manager *manager = entry->manager;
    PodDriver *driver = &entry->driver;
    RuntimeView *view = &entry->runtime->view;
    Block was_blocked[] = {driver->deletion.block, driver->restart.block};

    if (!can_be_judged(entry)) {
        pod_driver_thaw(driver);
        report_ooms(entry, NULL);
        return;
    }

    kernel_annotate(manager->kernel, view, driver->pod->pid_namespace);
    gauges_watch(manager->gauges, &entry->gauge, driver->ref.runtime_uid, view, pod_driver_memory_threshold(driver),
                 entry);
    timer_stop(&entry->timer);
    examiner_prepare(entry->examiner);
    pod_driver_reconcile(driver);
    examiner_follow(entry->examiner);
    if (was_blocked[0] != driver->deletion.block || was_blocked[1] != driver->restart.block)
        metrics_touch(manager->metrics);
}

/* A list from the server's cache may lack a pod, so its history stays for as long as anything of it runs. */
static void entry_remove_if_gone(Entry *entry) {
    Manager *manager = entry->manager;

    if (!manager->sources[SOURCE_PODS].up)
        return;

    pod_driver_note_gone(&entry->driver);
    if (!manager->sources[SOURCE_RUNTIME].up || runtime_view_is_live(entry_view(entry)) || entry->n_oom_reports > 0)
        return;
    if (entry->stored)
        store_remove_pod(manager->store, &entry->driver.ref);
    runtime_refresh(manager->runtime, entry->runtime);
    entry_free(entry);
}

static void on_timer(void *userdata) {
    Entry *entry = userdata;
    Sharing *sharing = entry->manager->sharing;

    reconcile(entry);
    if (!entry->driver.pod)
        entry_remove_if_gone(entry);
    sharing_touch(sharing);
}

static void on_send_by(void *userdata) {
    step_queue_expire(&((Entry *)userdata)->driver.steps);
}

static Subject describe_subject(void *userdata) {
    const Entry *entry = userdata;
    const PodDriver *driver = &entry->driver;

    return (Subject){driver->pod,      &driver->policy,     driver->view, entry->manager->config,
                     &driver->history, entry->manager->node};
}

static void on_confirm_wanted(void *userdata) {
    confirm_start(userdata);
}

static int arrange_uncordon(void *userdata, usec_t span_usec, Error *error) {
    const Manager *manager = ((const Entry *)userdata)->manager;

    return hold_record_cordon(manager->config, manager->node->name, span_usec, error);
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

static void note_step_result(void *userdata, const QueuedStep *queued, StepResult result, const char *message) {
    Entry *entry = userdata;
    const Step *step = &queued->step;

    if (result != STEP_DROPPED)
        crash_point_at("after", step_names[step->kind]);
    if (result != STEP_DONE)
        journal_debug(&entry->driver.ref, "The step %s %s: %s", step_names[step->kind],
                      result == STEP_DROPPED ? "was not sent" : "did not succeed",
                      string_or(message, "no reason given"));
    if (step->kind == STEP_SAVE_LOG && result == STEP_DONE)
        note_saved_log(entry, step->id, message);
}

static void start_step(void *userdata, QueuedStep *queued) {
    executor_start(&((Entry *)userdata)->executor, queued);
}

static void expire_steps_at(void *userdata, usec_t when) {
    timer_advance(&((Entry *)userdata)->send_by_timer, usec_sub(when, clock_now()));
}

static usec_t read_clock(_unused_ void *userdata) {
    return clock_now();
}

static usec_t read_view_time(void *userdata) {
    return ((const Entry *)userdata)->runtime->refreshed_usec;
}

static NodeFacts read_node_facts(void *userdata) {
    return manager_node_facts(((const Entry *)userdata)->manager);
}

static void on_history_changed(void *userdata) {
    entry_save(userdata);
}

static bool set_frozen(void *userdata, bool is_wanted) {
    const Entry *entry = userdata;
    const PodRef *pod = &entry->driver.ref;
    Error error;

    int r = is_wanted ? start_hold_begin(pod->runtime_uid, entry_view(entry), &error)
                      : start_hold_end(pod->runtime_uid, &error);
    journal_debug(pod, "%s the pod: %s.", is_wanted ? "Freezing" : "Thawing", r < 0 ? error.message : "done");
    return is_wanted == (r >= 0);
}

const DriverHandlers entry_handlers = {
    .node_facts = read_node_facts,
    .wake_at = wake_at,
    .reconciled = on_reconciled,
    .report = report_outcome,
    .save = on_history_changed,
    .freeze = set_frozen,
    .steps = {.now = read_clock,
              .view_usec = read_view_time,
              .refresh_view = on_view_outdated,
              .expire_at = expire_steps_at,
              .start = start_step,
              .is_unsent = operation_is_unsent,
              .cancel = operation_free,
              .note_result = note_step_result},
};

void entry_recall_steps(Entry *entry) {
    step_queue_recall(&entry->driver.steps);
}

static void entry_stop_work(Entry *entry) {
    gauges_unwatch(&entry->gauge);
    confirm_cancel(entry);
    status_cancel(&entry->status_writer);
}

/* Under hostPID an orphan of the main process becomes the runtime's child, just like an exec. */
static bool kill_is_of_exec(const Entry *entry, const OomKill *kill) {
    const Instance *instance = runtime_view_find(entry_view(entry), kill->ids[0]);
    const Pod *pod = entry->driver.pod;

    return pod && pod->pid_namespace != PID_NAMESPACE_NODE && instance && instance->started_usec != 0 &&
           kill->session_usec != 0 && clock_from_monotonic(kill->session_usec) > instance->started_usec;
}

void entry_note_oom(Entry *entry, const char *name, const OomKill *sighted) {
    const Container *container = entry->driver.pod ? pod_container(entry->driver.pod, name) : NULL;
    bool is_of_exec = kill_is_of_exec(entry, sighted);
    OomKill kill = *sighted;
    OomReport *report = NULL;

    if (container && container->has_pods_memory_limit && kill.shortages[0].scope == OOM_SCOPE_CONTAINER)
        kill.shortages[0].scope = OOM_SCOPE_POD;
    if (!is_of_exec) {
        examiner_note_oom(entry->examiner, &kill);
        pod_driver_note_oom(&entry->driver, name, kill.ids[0], kill.count, kill.shortages[0]);
    }
    entry->manager->counters.ooms += kill.count;

    FOREACH(waiting, entry->oom_reports, entry->n_oom_reports)
        if (streq(waiting->kill.ids[0], kill.ids[0]) && waiting->is_of_exec == is_of_exec)
            report = waiting;
    if (report) {
        /* A storm: the entry is due to be reconciled when it may report again. */
        report->kill.count += kill.count;
        return;
    }

    *APPEND(entry->oom_reports, entry->n_oom_reports) = (OomReport){xstrdup(name), kill, is_of_exec};
    entry_wake(entry);
}

void entry_resolve_policy(Entry *entry) {
    const Config *config = entry->manager->config;
    uint64_t event_log_lines = entry->driver.policy.event_log_lines;

    if (pod_driver_resolve(&entry->driver, config->sections, config->n_sections))
        sharing_regroup(entry->manager->sharing);
    if (entry->driver.pod && entry->driver.policy.event_log_lines < event_log_lines)
        labels_done(&entry->log_quotes);
}

void entry_set_pod(Entry *entry, Pod *pod) {
    Manager *manager = entry->manager;
    bool is_other = !pod || !streq(pod->ref.uid, entry->driver.ref.uid);

    pod_driver_set_pod(&entry->driver, pod);
    /* The watch can bring the news of an eviction before its reply does. */
    if ((is_other || pod->terminating) && entry->driver.history.eviction.state == EVICTION_SENDING)
        crash_point_at("after", step_names[STEP_EVICT]);
    if (is_other)
        entry_stop_work(entry);
    if (!pod) {
        entry->forecast = FORECAST_MATCHES;
        metrics_touch(manager->metrics);
    }
    if (manager->any_mismatch || manager->node_deleted || (manager->node && manager->node->taints.n > 0))
        risk_touch(manager);
    entry_resolve_policy(entry);
}

bool entry_take_reply(Entry *entry, const cJSON *json) {
    _cleanup_(pod_freep) Pod *pod = NULL;
    Error error;

    if (pod_decode(json, &pod, &error) < 0 || !streq(pod->ref.uid, entry->driver.ref.uid))
        return false;
    if (pod->version > entry->driver.pod->version)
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
    entry->runtime = runtime_acquire(manager->runtime, &(CriPod){namespace, name, runtime_uid}, entry);
    entry->executor = (Executor){manager->api,     runtime_transport(manager->runtime),
                                 describe_subject, on_confirm_wanted,
                                 arrange_uncordon, entry};
    pod_driver_init(&entry->driver, &manager->driver, entry_view(entry), entry);
    entry->driver.ref = (PodRef){.namespace = xstrdup(namespace),
                                 .name = xstrdup(name),
                                 .uid = xstrdup(runtime_uid),
                                 .runtime_uid = xstrdup(runtime_uid)};
    /* Of a pod that the ledger does not know, the runs that a reboot ended cannot be told from crashes. */
    if (manager->store)
        entry->driver.history.counts_from_usec =
            MAX(store_born_usec(manager->store), usec_sub(clock_now(), clock_monotonic()));
    entry->examiner = examiner_new(entry);
    timer_init(&entry->timer, on_timer, entry);
    timer_init(&entry->send_by_timer, on_send_by, entry);
    map_put(&manager->entries_by_key, entry->key, entry);
    LIST_INSERT_HEAD(&manager->entries, entry, link);
    return entry;
}

void entry_free(Entry *entry) {
    pod_driver_done(&entry->driver);
    entry_stop_work(entry);
    examiner_free(entry->examiner);
    timer_done(&entry->timer);
    timer_done(&entry->send_by_timer);
    map_remove(&entry->manager->entries_by_key, entry->key, entry);
    LIST_REMOVE(entry, link);
    if (entry->ticket != 0)
        LIST_REMOVE(entry, unrecorded_link);
    entry->runtime->owner = NULL;

    FOREACH(report, entry->oom_reports, entry->n_oom_reports)
        free(report->container);
    free(entry->oom_reports);
    labels_done(&entry->log_quotes);
    free(entry->key);
    free(entry);
}
