/* Edits of a pod's spec for which the kubelet replaces a container: a new image, and a resize under resizePolicy:
 * RestartContainer. The spec and the status come in one object, so an edit is always seen before, or with, the status
 * that confirms the exit that it caused. */
#include "policy/observe/spec-changes.h"

#include "policy/observe/runs.h"
#include "policy/pass/progress.h"

/* A start that is under way goes ahead with the old spec, and shows within this time. */
#define START_USUAL_USEC (3 * USEC_PER_SEC)

/* Returns whether there were any. Of several, nobody can say which one the edit caused. */
static bool explain_open_exits(Pass *pass, const Container *container, Stop stop) {
    bool any = false;

    FOREACH(exit, pass->history->exits.items, pass->history->exits.n)
        if (streq(exit->container, container->name) && exit_is_open(exit) && !exit_is_its_own(exit)) {
            exit->stop = stop;
            any = true;
        }
    return any;
}

/* A run may come to light only after the edit, or follow a crash that was put down to it. */
static void explain_older_runs(Pass *pass, const Container *container, const KnownSpec *spec) {
    usec_t lapses = usec_add(spec->change.since_usec + EXPECTED_STOP_PATIENCE_USEC, pass->pod->grace_usec);
    usec_t began_before = spec->change.since_usec + START_USUAL_USEC;

    if (spec->change.stop == STOP_RESIZED && spec->deferred_usec != 0)
        lapses = MIN(lapses, spec->deferred_usec);
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n) {
        if (!streq(exit->container, container->name))
            continue;
        if (exit_is_open(exit) && !exit_is_its_own(exit) && exit->usec < began_before + exit->run_usec &&
            exit->usec < lapses)
            exit->stop = spec->change.stop;
        /* What starts after an exit that followed the edit has the new spec. */
        if (exit->usec >= spec->change.since_usec)
            began_before = MIN(began_before, exit->usec);
    }
}

static void note_change(Pass *pass, const Container *container, Stop stop) {
    const LastRun *run = container_last_run(pass, container);
    bool explained = explain_open_exits(pass, container, stop);
    bool may_be_outdated = false;
    Stop expected = run->expected.stop;

    history_container(pass->history, container->name)->spec.change = (ExpectedStop){stop, pass->now};
    if (run->id && !run->exited)
        /* A run that the status names may be older than the edit even so, if versions of the pod were missed. */
        may_be_outdated = !explained || streq(run->id, container->id);
    else if (!explained && stop != STOP_UNWATCHED)
        /* A kubelet that is pulling the old image starts it before it reads the edit. */
        may_be_outdated = container_is_being_created(container);

    /* Any other reason to expect a stop still holds, while a resize may yet have to wait. */
    if (may_be_outdated && (expected == STOP_NONE || expected == STOP_RESIZED || expected == stop))
        runs_expect_stop(pass, container->name, stop);
}

/* The end of a pod can be seen before the news that its resize went ahead. */
static bool resize_waits(const Pass *pass) {
    const Pod *pod = pass->pod;

    return pod->resize == RESIZE_PENDING && !pod->terminating && !pass->history->deletion.accepted &&
           !pod_phase_is_final(pod);
}

/* A resize was in progress while the status named this run, so whatever follows the run has the new size. */
static usec_t resize_began_by(const Pass *pass, const Container *container) {
    const Exit *exit = exits_find(&pass->history->exits, container->id);

    return exit ? exit->usec : pass->now;
}

/* A resize that has to wait counts as an edit again when the wait ends. Until then it explains only earlier exits,
 * since it may hide a resize that did not wait. */
static void observe_size(Pass *pass, const Container *container, ContainerHistory *past, bool pod_resized) {
    KnownSpec *spec = &past->spec;
    bool changed = spec->size_hash != container->size_hash, waits = resize_waits(pass);
    bool in_progress = pass->pod->resize == RESIZE_IN_PROGRESS;
    usec_t began_by = resize_began_by(pass, container);

    if (changed || (spec->deferred_usec != 0 && (!waits || pod_resized)))
        note_change(pass, container, STOP_RESIZED);
    else if (in_progress && !spec->resizing && began_by >= spec->change.since_usec) /* its wait may have gone unseen */
        spec->change = (ExpectedStop){STOP_RESIZED, began_by};
    spec->resizing = in_progress;

    if (!waits)
        spec->deferred_usec = 0;
    else if (pod_resized || spec->deferred_usec == 0)
        spec->deferred_usec = pass->now;
    if (waits && past->run.expected.stop == STOP_RESIZED)
        runs_expect_stop(pass, container->name, STOP_NONE);
}

static void observe_container(Pass *pass, const Container *container, bool pod_resized) {
    ContainerHistory *past = history_container(pass->history, container->name);
    KnownSpec *spec = &past->spec;

    if (!spec->known) {
        *spec = (KnownSpec){.known = true, .image_hash = container->image_hash, .size_hash = container->size_hash};
        if (pass->pod->generation > 1 && past->run.id)
            note_change(pass, container, STOP_UNWATCHED);
    }
    if (container->size_hash != 0 && spec->image_hash == container->image_hash)
        observe_size(pass, container, past, pod_resized);
    if (spec->image_hash != container->image_hash)
        note_change(pass, container, STOP_IMAGE_CHANGED);
    spec->image_hash = container->image_hash;
    spec->size_hash = container->size_hash;

    if (spec->change.stop != STOP_NONE)
        explain_older_runs(pass, container, spec);
}

void spec_changes_observe(Pass *pass) {
    bool pod_resized = false;

    /* The wait is the whole pod's, so a new resize of any container may hide the end of the last wait. */
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        KnownSpec *spec = &history_container(pass->history, container->name)->spec;

        if (spec->size_hash == 0) /* state format 1 has none, and a resizePolicy cannot be added */
            spec->size_hash = container->size_hash;
        pod_resized |= spec->size_hash != container->size_hash;
    }
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        observe_container(pass, container, pod_resized);
}
