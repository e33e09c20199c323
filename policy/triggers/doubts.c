#include "policy/triggers/doubts.h"

static char *unaccepted_doubts(const Pod *pod, const Policy *policy) {
    _cleanup_free_ char *names = NULL;

    FOREACH(name, pod->doubts.items, pod->doubts.n)
        if (!strv_glob(&policy->accept_doubts, *name))
            string_extend(&names, ", ", "%s", *name);
    return names ? xasprintf("it has %s, which AcceptDoubts= does not name", names) : NULL;
}

static char *volume_doubt(const Volume *volume, const Policy *policy) {
    if (strv_contains(&policy->keep_volumes, volume->name))
        return NULL;
    if (volume->kind == VOLUME_WRITABLE)
        return xasprintf("volume %s is writable and not in KeepVolumes=", volume->name);
    if (volume->kind == VOLUME_HOST_READ_ONLY)
        return xasprintf("volume %s is a hostPath that may hold a socket or a device, and is not in KeepVolumes=",
                         volume->name);
    return NULL;
}

bool pod_may_have_any_device(const Pod *pod, const Policy *policy) {
    return strv_contains(&pod->doubts, "privileged") || strv_glob(&policy->accept_doubts, "/dev/*");
}

char *pod_spec_doubt(const Pod *pod, const Policy *policy) {
    if (pod->final_doubt)
        return xasprintf("it has %s", pod->final_doubt);
    FOREACH(container, pod->containers, pod->n_containers)
        if (container->kind == CONTAINER_MAIN && container->restart_policy != RESTART_ALWAYS)
            return xasprintf("container %s does not have restartPolicy: Always", container->name);
    FOREACH(volume, pod->volumes, pod->n_volumes) {
        char *doubt = volume_doubt(volume, policy);

        if (doubt)
            return doubt;
    }
    return unaccepted_doubts(pod, policy);
}
