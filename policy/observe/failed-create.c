/* The runtime keeps a record of a container that could not be started, such as one whose command is missing, but none
 * of one that could not even be created. Only the pod's status shows that, and it does not change when the kubelet
 * tries again. So all attempts at one run are one failure. */
#include "policy/observe/failed-create.h"

#include "policy/pass/progress.h"

/* The kubelet has tried again by then. What that overcomes, such as a Secret that is a moment late, was no failure. */
#define CREATE_RETRIED_USEC (20 * USEC_PER_SEC)

static bool is_recorded(const Exits *exits, const char *container, uint64_t attempt) {
    FOREACH(exit, exits->items, exits->n)
        if (exit->create_error && exit->attempt == attempt && streq(exit->container, container))
            return true;
    return false;
}

/* The status may be from before a run that the runtime has made since. */
static bool status_is_about_next_run(const Container *container, const LastRun *run) {
    return !run->id || (run->exited && (streq(container->id, run->id) || streq(container->exited_id, run->id)));
}

/* No container is created before all volumes are mounted, and the status says nothing of those. */
static const char *find_mount_error(const Pass *pass, const Container *container) {
    const PodVitals *vitals = pass->facts->vitals;

    return vitals && container == pass->pod->containers ? vitals->mount_error : NULL;
}

static const char *find_lasting_error(Pass *pass, const Container *container) {
    usec_t *since = &history_container(pass->history, container->name)->create_error_usec;

    if (!container->create_error || pass->facts->node.blind) {
        *since = 0;
        return NULL;
    }
    if (*since == 0)
        *since = pass->now;
    pass_wake_at(pass, *since + CREATE_RETRIED_USEC);
    return pass->now >= *since + CREATE_RETRIED_USEC ? container->create_error : NULL;
}

/* What was missing has come, and nothing has run that a restart or a new pod could mend. */
static void settle_overcome(Pass *pass) {
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n) {
        const ContainerHistory *past = exit->create_error ? history_container(pass->history, exit->container) : NULL;

        if (past && past->run.id && past->run.attempt >= exit->attempt)
            exit->settled = true;
    }
}

void failed_creates_observe(Pass *pass) {
    Exits *exits = &pass->history->exits;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const LastRun *run = container_last_run(pass, container);
        const char *mount_error = find_mount_error(pass, container);
        const char *error = string_or(mount_error, find_lasting_error(pass, container));
        uint64_t attempt = run->id ? run->attempt + 1 : 0;

        if (!error || !status_is_about_next_run(container, run) || is_recorded(exits, container->name, attempt) ||
            pod_is_ending(pass))
            continue;
        *exits_append(exits, pass->policy) = (Exit){
            .container = xstrdup(container->name),
            .create_error = xstrdup(error),
            .lacks_config = mount_error || streq(container->waiting_reason, "CreateContainerConfigError"),
            .attempt = attempt,
            .code = EXIT_CODE_UNKNOWN,
            .usec = pass->now,
            .latest_usec = pass->now,
            .seen_usec = pass->now,
            .diagnosis = {DIAGNOSIS_START_ERROR, xasprintf("could not be created: %s", error)},
        };
    }
    settle_overcome(pass);
}
