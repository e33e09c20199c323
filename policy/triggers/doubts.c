/* What keeps a pod from being cleaned in place: all that a tenant can change beyond the reach of a recycle. */
#include "policy/triggers/doubts.h"

#include "policy/observe/health.h"
#include "policy/observe/rule-causes.h"
#include "policy/triggers/release.h"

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

char *release_deletion_reason(const Pass *pass) {
    const Policy *policy = pass->policy;

    if (!release_is_pending(pass) || policy->on_release == ON_RELEASE_NOOP ||
        recycle_has_begun(&pass->history->recycle))
        return NULL;
    if (policy->on_release == ON_RELEASE_DELETE)
        return xstrdup("OnRelease=Delete");

    _cleanup_free_ char *doubt = streq(pass->history->doubt.token, policy->release_token)
                                     ? xstrdup(pass->history->doubt.why)
                                     : pod_spec_doubt(pass->pod, policy);
    return doubt ? xasprintf("it cannot be cleaned in place: %s", doubt) : NULL;
}

Intent ruled_recycle(const Pass *pass) {
    if (pass->policy->recovery == RECOVERY_NONE || recycle_has_begun(&pass->history->recycle) ||
        health_seems_recovered(pass))
        return (Intent){0};
    return ruled_intent(pass, RULE_RECYCLE, CERTAINTY_CONFIRMED, 0);
}

/* A pod that a failed recycle has left half wiped goes even if it comes up again. */
char *ruled_deletion_reason(const Pass *pass, Intent *ret) {
    const Doubt *failed = &pass->history->doubt;
    Intent intent = ruled_recycle(pass);
    _cleanup_free_ char *doubt = intent.cause != CAUSE_NONE ? pod_spec_doubt(pass->pod, pass->policy) : NULL;

    if (failed->origin && pass->policy->recovery != RECOVERY_NONE) {
        intent = (Intent){.cause = failed->cause, .origin = failed->origin};
        string_set(&doubt, failed->rule_why);
    }
    if (!doubt)
        return NULL;
    *ret = intent;
    return xasprintf("it cannot be cleaned in place: %s", doubt);
}
