/* Which ends of a container the kubelet cannot have caused.
 *
 * The kubelet ends a container through a preStop hook, a signal from the runtime or one of its own. Each may also be
 * aimed at another container of the pod, whose end this one then follows. */
#include "policy/observe/spontaneous.h"

#include <signal.h>

/* On top of the grace period: the runtime's SIGKILL, and the time that the others take to follow. */
#define STOP_AFTERMATH_USEC (5 * USEC_PER_SEC)

static bool pod_has_active_hook(const Pod *pod) {
    FOREACH(container, pod->containers, pod->n_containers)
        if (container_has_active_hook(container))
            return true;
    return false;
}

static bool pod_may_be_stopping(const Pass *pass, usec_t at_usec) {
    usec_t span = usec_add(pass->pod->grace_usec, STOP_AFTERMATH_USEC);

    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (instance->signalled_usec != 0 && usec_add(instance->signalled_usec, span) > at_usec)
            return true;
    return false;
}

bool death_is_spontaneous(const Pass *pass, const Instance *instance) {
    const Death *death = &instance->death;

    /* The kubelet itself kills what is left in the cgroups of a pod that it has rejected. */
    if (death->usec == 0 || death->killer == KILLER_RUNTIME || death->killer == KILLER_INIT ||
        program_is_kubelet(death->sender))
        return false;
    /* In a shared PID namespace, the sender may be another container's hook. */
    if (death->killer == KILLER_OOM || (death->killer == KILLER_PROCESS && death->was_init))
        return true;
    /* The kernel sends that when the sandbox of a shared PID namespace ends. */
    if (death->signal == SIGKILL && !*death->child)
        return false;
    return !pod_has_active_hook(pass->pod) && !pod_may_be_stopping(pass, death->usec);
}
