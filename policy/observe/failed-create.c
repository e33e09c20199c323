/* containerd keeps a record of a container that could not be started, such as one whose command is missing. CRI-O finds
 * the same fault while it creates the container, and keeps none. Only the pod's status shows it, and that does not
 * change when the kubelet tries again. So all attempts at one run are one failure. */
#include "policy/observe/failed-create.h"

#include "policy/pass/progress.h"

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

void failed_creates_observe(Pass *pass) {
    Exits *exits = &pass->history->exits;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const LastRun *run = container_last_run(pass, container);
        uint64_t attempt = run->id ? run->attempt + 1 : 0;

        if (!container->create_error || !status_is_about_next_run(container, run) ||
            is_recorded(exits, container->name, attempt) || pod_is_ending(pass))
            continue;
        *exits_append(exits, pass->policy) = (Exit){
            .container = xstrdup(container->name),
            .create_error = xstrdup(container->create_error),
            .attempt = attempt,
            .code = EXIT_CODE_UNKNOWN,
            .usec = pass->now,
            .latest_usec = pass->now,
            .seen_usec = pass->now,
        };
    }
}
