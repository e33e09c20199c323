#include "agent/daemon/examiner.h"

#include "agent/daemon/log-search.h"
#include "agent/daemon/manager.h"
#include "agent/kernel/oom-vitals.h"
#include "agent/kernel/tasks.h"

#define SECOND_LOOK_USEC (500 * USEC_PER_MSEC)
/* Kills this close are a storm. It keeps the figures of its first, or each would rewrite the pod's condition. */
#define OOM_REPEAT_USEC (5 * USEC_PER_SEC)
/* A pod that is created with its Secret can be a moment ahead of it. */
#define MOUNT_SEARCH_FIRST_USEC (20 * USEC_PER_SEC)
#define MOUNT_SEARCH_MAX_USEC (5 * USEC_PER_MINUTE)

typedef struct SecondLook {
    BlockedThreads threads;
    Timer timer;
} SecondLook;

typedef struct ExaminedRun {
    RunVitals vitals; /* first, so that PodVitals can list it */
    char *path;       /* of its cgroup, or NULL */
    SampledRun *sampled;
    usec_t storm_until_usec;
    bool is_located, is_looked_up;
    SecondLook *look;
    LogSearch *search;
} ExaminedRun;

struct Examiner {
    Entry *entry;
    PodVitals vitals;
    char *pod_path;

    LogSearch *mount_search;
    uint64_t n_mount_searches;
    usec_t mount_search_usec;
};

static ExaminedRun *find_run(const Examiner *examiner, const char *id) {
    return (ExaminedRun *)pod_vitals_find(&examiner->vitals, id);
}

static ExaminedRun *ensure_run(Examiner *examiner, const char *id) {
    ExaminedRun *run = find_run(examiner, id);

    if (run)
        return run;
    run = NEW(ExaminedRun);
    run->vitals.id = xstrdup(id);
    *APPEND(examiner->vitals.runs, examiner->vitals.n_runs) = &run->vitals;
    return run;
}

static void end_second_look(ExaminedRun *run) {
    if (run->look)
        timer_done(&run->look->timer);
    free(TAKE_PTR(run->look));
}

static void remove_run(Examiner *examiner, RunVitals **slot) {
    _cleanup_free_ ExaminedRun *run = (ExaminedRun *)*slot;

    end_second_look(run);
    sampler_remove(&run->sampled);
    log_search_cancel(&run->search);
    free(run->vitals.id);
    free(run->vitals.oom.tmpfs_name);
    free(run->vitals.log.output);
    free(run->path);
    REMOVE(examiner->vitals.runs, examiner->vitals.n_runs, slot);
}

/* Once only: under a sandboxed runtime there is none to find. */
static void locate(Examiner *examiner, ExaminedRun *run) {
    if (run->is_located)
        return;
    run->is_located = true;
    if (!examiner->pod_path)
        examiner->pod_path = cgroup_find_pod(cgroup_memory_root(), examiner->entry->driver.ref.runtime_uid);
    run->path = examiner->pod_path ? cgroup_find_container(examiner->pod_path, run->vitals.id) : NULL;
}

static bool has_fatal_probe(const Container *container) {
    return container->has_liveness_probe || container->has_startup_probe;
}

static void follow_live_run(Examiner *examiner, const Container *container, const Instance *instance) {
    ExaminedRun *run = ensure_run(examiner, instance->id);
    usec_t age = usec_sub(clock_now(), instance->created_usec);

    if (run->is_located)
        return;
    locate(examiner, run);
    if (run->path)
        run->sampled =
            sampler_add(examiner->entry->manager->sampler, run->path, age, has_fatal_probe(container), &run->vitals);
}

/* Where the kernel has seen it end by itself, or by a sender of its own, the logs have nothing to add. */
static bool may_have_been_stopped(const Container *container, const Instance *instance) {
    const Death *death = &instance->death;

    if (death->usec == 0)
        return container->kind != CONTAINER_INIT;
    return death->killer == KILLER_RUNTIME ||
           (death->killer == KILLER_NONE && container_can_be_failed(container) && container_has_active_hook(container));
}

static bool is_yet_to_be_judged(const PodDriver *driver, const Instance *instance) {
    const History *history = &driver->history;
    const ContainerHistory *past = history_container(history, instance->name);
    const Exit *exit = exits_find(&history->exits, instance->id);

    if (driver->pod->terminating || restart_is_stopping(&history->restart, instance->id) ||
        recycle_has_begun(&history->recycle) || instance->exited_usec < history->counts_from_usec)
        return false;
    return exit ? exit->awaits_diagnosis : !past || !past->run.id || past->run.attempt <= instance->attempt;
}

static void on_searched(void *userdata) {
    entry_wake(((Examiner *)userdata)->entry);
}

static void look_up_end(Examiner *examiner, const Container *container, const Instance *instance) {
    ExaminedRun *run = find_run(examiner, instance->id);

    if ((run && run->is_looked_up) || instance->state != INSTANCE_EXITED || !instance->ran ||
        !may_have_been_stopped(container, instance) || !is_yet_to_be_judged(&examiner->entry->driver, instance))
        return;

    run = ensure_run(examiner, instance->id);
    run->is_looked_up = true;
    log_search_for_end(&run->search, examiner->entry, container, instance, &run->vitals.log, on_searched, examiner);
}

static bool waits_for_volumes(const PodDriver *driver) {
    const Pod *pod = driver->pod;

    return pod->started && pod->phase == PHASE_PENDING && !pod->terminating && pod->n_volumes > 0 &&
           !driver->view->sandbox_id && driver->view->n_instances == 0;
}

static void follow_volumes(Examiner *examiner) {
    Entry *entry = examiner->entry;
    usec_t now = clock_now();

    if (!waits_for_volumes(&entry->driver)) {
        log_search_cancel(&examiner->mount_search);
        string_set(&examiner->vitals.mount_error, NULL);
        return;
    }
    if (examiner->vitals.mount_error || examiner->mount_search)
        return;
    if (now >= examiner->mount_search_usec) {
        /* The kubelet's tries grow rarer at this pace, and an error from before the last one may be overcome. */
        usec_t span = usec_doubled(MOUNT_SEARCH_FIRST_USEC / 2, usec_sub(examiner->n_mount_searches, 1) * 2,
                                   MOUNT_SEARCH_MAX_USEC / 2);

        if (examiner->n_mount_searches > 0)
            log_search_for_mount(&examiner->mount_search, entry, span, &examiner->vitals.mount_error, on_searched,
                                 examiner);
        examiner->mount_search_usec =
            now + usec_doubled(MOUNT_SEARCH_FIRST_USEC, examiner->n_mount_searches++, MOUNT_SEARCH_MAX_USEC);
    }
    timer_advance(&entry->timer, examiner->mount_search_usec - now);
}

void examiner_prepare(Examiner *examiner) {
    const PodDriver *driver = &examiner->entry->driver;

    FOREACH(instance, driver->view->instances, driver->view->n_instances) {
        const Container *container = pod_container(driver->pod, instance->name);

        if (container)
            look_up_end(examiner, container, instance);
    }
    follow_volumes(examiner);
}

void examiner_follow(Examiner *examiner) {
    const PodDriver *driver = &examiner->entry->driver;
    PodVitals *vitals = &examiner->vitals;

    for (size_t i = vitals->n_runs; i-- > 0;)
        if (!runtime_view_find(driver->view, vitals->runs[i]->id))
            remove_run(examiner, &vitals->runs[i]);

    FOREACH(instance, driver->view->instances, driver->view->n_instances) {
        const Container *container = pod_container(driver->pod, instance->name);
        ExaminedRun *run = find_run(examiner, instance->id);

        if (container && instance->state == INSTANCE_RUNNING && instance->death.usec == 0)
            follow_live_run(examiner, container, instance);
        else if (run)
            sampler_remove(&run->sampled);
    }
}

void examiner_note_oom(Examiner *examiner, const OomKill *kill) {
    const PodDriver *driver = &examiner->entry->driver;
    const Instance *instance = runtime_view_find(driver->view, kill->ids[0]);
    const Container *container = instance && driver->pod ? pod_container(driver->pod, instance->name) : NULL;

    if (!container || kill->pid == 0)
        return;

    ExaminedRun *run = ensure_run(examiner, instance->id);
    OomVitals *oom = &run->vitals.oom;
    bool is_repeat = clock_now() < run->storm_until_usec;

    run->storm_until_usec = clock_now() + OOM_REPEAT_USEC;
    if (is_repeat)
        return;

    follow_live_run(examiner, container, instance);
    if (!examiner->pod_path)
        return;
    oom_vitals_read(oom, kill,
                    &(OomPlace){run->path, examiner->pod_path, driver->ref.runtime_uid, instance->sandbox_id});
    memory_history_add(&run->vitals.memory, oom->usec, oom->held);
    oom->growth = memory_history_find_growth(&run->vitals.memory);
    oom->spike = memory_history_find_spike(&run->vitals.memory);
    oom->effort = run->vitals.effort;
}

static void on_second_look(void *userdata) {
    ExaminedRun *run = userdata;

    tasks_confirm_blocked(&run->look->threads, &run->vitals.stop);
    end_second_look(run);
}

void examiner_note_stop(Examiner *examiner, const char *id) {
    const PodDriver *driver = &examiner->entry->driver;
    const Instance *instance = runtime_view_find(driver->view, id);
    const Container *container = instance && driver->pod ? pod_container(driver->pod, instance->name) : NULL;
    ExaminedRun *run = find_run(examiner, id);

    if (!container || !has_fatal_probe(container) || driver->pod->terminating || !run || !run->path)
        return;

    run->vitals.stop = (StopVitals){0};
    sampler_read_throttling(run->sampled, &run->vitals.stop);
    end_second_look(run);
    run->look = NEW(SecondLook);
    run->look->threads = tasks_find_blocked(run->path);
    timer_init(&run->look->timer, on_second_look, run);
    timer_set(&run->look->timer, SECOND_LOOK_USEC);
}

Examiner *examiner_new(Entry *entry) {
    Examiner *examiner = NEW(Examiner);

    examiner->entry = entry;
    entry->driver.vitals = &examiner->vitals;
    return examiner;
}

void examiner_free(Examiner *examiner) {
    while (examiner->vitals.n_runs > 0)
        remove_run(examiner, examiner->vitals.runs);
    log_search_cancel(&examiner->mount_search);
    free(examiner->vitals.runs);
    free(examiner->vitals.mount_error);
    free(examiner->pod_path);
    free(examiner);
}
