/* Edits of a pod's spec for which the kubelet replaces a container: a new image, and a resize under resizePolicy:
 * RestartContainer. The spec and the status come in one object, so an edit is always seen before, or with, the status
 * that confirms the exit that it caused. */
#include "policy/pass.h"

/* Returns whether there were any. Of several, nobody can say which one the edit caused. */
static bool explain_open_exits(Pass *pass, const Container *container, Stop stop) {
    bool any = false;

    FOREACH(exit, pass->history->exits.items, pass->history->exits.n)
        if (streq(exit->container, container->name) && exit_is_open(exit) && !exit->oom) {
            exit->stop = stop;
            any = true;
        }
    return any;
}

static void note_edit(Pass *pass, const Container *container, Stop stop) {
    const LastRun *run = container_last_run(pass, container);
    bool explained = explain_open_exits(pass, container, stop);
    bool may_be_outdated = false;

    if (run->id && !run->exited)
        /* A run that the status names may be older than the edit even so, if versions of the pod were missed. */
        may_be_outdated = !explained || streq(run->id, container->id);
    else if (!explained && stop != STOP_UNWATCHED)
        /* A kubelet that is pulling the old image starts it before it reads the edit. */
        may_be_outdated = container_is_being_created(container);

    if (may_be_outdated)
        runs_expect_stop(pass, container->name, stop);
}

static void observe_container(Pass *pass, const Container *container) {
    ContainerHistory *past = history_container(pass->history, container->name);
    KnownSpec old = past->spec;
    /* A resize that has to wait counts as an edit when the wait ends. */
    uint64_t size_hash = pass->pod->resize == RESIZE_PENDING ? 0 : container->size_hash;

    past->spec = (KnownSpec){.known = true, .image_hash = container->image_hash, .size_hash = size_hash};
    if (!old.known) {
        if (pass->pod->generation > 1)
            note_edit(pass, container, STOP_UNWATCHED);
    } else if (old.image_hash != container->image_hash)
        note_edit(pass, container, STOP_IMAGE_CHANGED);
    else if (old.size_hash != size_hash && size_hash != 0)
        note_edit(pass, container, STOP_RESIZED);
    else if (size_hash == 0 && past->run.expected.stop == STOP_RESIZED)
        runs_expect_stop(pass, container->name, STOP_NONE);
}

void edits_observe(Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        observe_container(pass, container);
}
