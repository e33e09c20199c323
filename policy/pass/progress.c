/* How far a pod has come, going by its status and its runs together. */
#include "policy/pass/progress.h"

/* runs_observe() has given each container its history. */
const LastRun *container_last_run(const Pass *pass, const Container *container) {
    return &history_container(pass->history, container->name)->run;
}

bool status_shows_last_exit(const Pass *pass, const Container *container) {
    const LastRun *run = container_last_run(pass, container);

    return !run->exited || !runtime_view_find(pass->runtime, run->id) || streq(container->exited_id, run->id);
}

static Stop last_stop(const Pass *pass, const LastRun *run) {
    const Exit *exit = run->exited ? exits_find(&pass->history->exits, run->id) : NULL;

    return exit ? exit->stop : STOP_NONE;
}

static bool container_is_finished(const Pass *pass, const Container *container) {
    const LastRun *run = container_last_run(pass, container);

    if (!run->exited || run->exit_code == EXIT_CODE_UNKNOWN ||
        container_restarts_after(container, (int32_t)run->exit_code))
        return false;
    if (last_stop(pass, run) != STOP_RESTART_ALL)
        return true;
    /* A restart of all containers removes the record at once. One that stays was of an exit just after that. */
    return run->exited_usec + SETTLE_USEC <= pass->now && runtime_view_find(pass->runtime, run->id);
}

/* The phase comes last: the kubelet sets it only after it has stopped the sidecars. */
bool pod_is_finished(const Pass *pass) {
    bool mains_finished = true;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        bool finished = container_is_finished(pass, container);

        if (container->kind == CONTAINER_MAIN)
            mains_finished &= finished;
        else if (finished && container_last_run(pass, container)->exit_code != 0)
            return true;
    }
    return mains_finished;
}

bool pod_is_ending(const Pass *pass) {
    const Pod *pod = pass->pod;

    return pod->terminating || pod->ending || pod_phase_is_final(pod) || pass->history->deletion.accepted ||
           pod_is_finished(pass);
}

/* The status may still call a run ready that the runtime has seen die. */
static bool container_is_ready(const Pass *pass, const Container *container) {
    const LastRun *run = container_last_run(pass, container);

    if (!container->running || !container->ready)
        return false;
    return !run->id || (!run->exited && streq(run->id, container->id));
}

static const Container *first_unready(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (container->kind != CONTAINER_INIT && !container_is_finished(pass, container) &&
            !container_is_ready(pass, container))
            return container;
    return NULL;
}

bool pod_containers_ready(const Pass *pass) {
    return !first_unready(pass);
}

static bool pull_has_failed(const Container *container) {
    static const char *const reasons[] = {"ErrImagePull",     "ImagePullBackOff",    "ErrImageNeverPull",
                                          "InvalidImageName", "RegistryUnavailable", "SignatureValidationFailed"};

    return string_index(reasons, ELEMENTSOF(reasons), container->waiting_reason) >= 0;
}

static bool needs_pull(const Pass *pass, const Container *container) {
    if (container->pull_policy != PULL_IF_NOT_PRESENT)
        return container->pull_policy == PULL_ALWAYS;

    FOREACH(other, pass->pod->containers, pass->pod->n_containers)
        if (other != container && other->image_hash == container->image_hash && container_last_run(pass, other)->id)
            return false;
    return true;
}

static bool holds_up_the_next(const Pass *pass, const Container *container) {
    if (container->kind == CONTAINER_INIT)
        return !container_is_finished(pass, container);
    return container->kind == CONTAINER_SIDECAR && !container->started;
}

/* No status says that a pull is under way, or queued behind another pod's. But between the sandbox, which comes after
 * the volumes, and a container's first record, the pull is all that takes the kubelet long. */
static const Container *find_pull_in_progress(const Pass *pass) {
    if (!pass->runtime->sandbox_id)
        return NULL;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const LastRun *run = container_last_run(pass, container);
        /* CreateContainerError and CreateContainerConfigError come after the pull. */
        bool has_new_image =
            last_stop(pass, run) == STOP_IMAGE_CHANGED && !startswith(container->waiting_reason, "Create");
        bool is_next = run->id ? has_new_image : container_is_being_created(container);

        if (is_next)
            return needs_pull(pass, container) ? container : NULL;
        if (holds_up_the_next(pass, container))
            break;
    }
    return NULL;
}

const Container *pod_waiting_for_image(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (pull_has_failed(container))
            return container;
    return find_pull_in_progress(pass);
}

bool image_blocks_deletion(const Pass *pass) {
    return !(pass->policy->ignored_blocks & IGNORE_WAITING_FOR_IMAGE) && pod_waiting_for_image(pass);
}

static const Container *find_post_start_in_progress(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const Instance *newest = runtime_view_newest(pass->runtime, container->name);

        if (container->has_post_start && newest && newest->state == INSTANCE_RUNNING &&
            !streq(newest->id, container->id))
            return container;
    }
    return NULL;
}

bool kubelet_is_busy_starting(const Pass *pass) {
    return find_post_start_in_progress(pass) || find_pull_in_progress(pass);
}

char *pod_describe_wait(const Pass *pass) {
    const Container *pulling = find_pull_in_progress(pass), *hooked = find_post_start_in_progress(pass);
    const Container *unready = first_unready(pass);

    /* While an init container waits, the others say only that the pod is initializing. */
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (container->waiting_reason && !container_is_being_created(container))
            return xasprintf("container %s is waiting: %s", container->name, container->waiting_reason);
    if (pulling)
        return xasprintf("container %s is waiting for its image", pulling->name);
    if (hooked)
        return xasprintf("the postStart hook of container %s has not returned", hooked->name);
    if (!unready)
        return xstrdup("it keeps failing");
    if (unready->waiting_reason)
        return xasprintf("container %s is waiting: %s", unready->name, unready->waiting_reason);
    return xasprintf("container %s is not ready", unready->name);
}

usec_t restart_spacing_ends(const Pass *pass) {
    const RestartSpacing *spacing = &pass->history->spacing;
    usec_t cap = MIN(BACKOFF_MAX_USEC, pass->policy->max_restart_delay_usec);

    if (spacing->last_usec == 0)
        return 0;
    return spacing->last_usec + usec_doubled(BACKOFF_FIRST_USEC, spacing->streak, cap);
}

void restart_spacing_count(RestartSpacing *spacing, usec_t began_usec) {
    bool quiet = spacing->last_usec == 0 || spacing->last_usec + BACKOFF_RESET_USEC <= began_usec;

    spacing->streak = quiet ? 0 : spacing->streak + 1;
    spacing->last_usec = began_usec;
}
