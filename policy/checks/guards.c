/* What keeps a pod from being deleted automatically. */
#include "policy/checks/guards.h"

#include "policy/checks/shared-limits.h"

/* Other pods' recovery does not wake this one. */
#define MASS_FAILURE_RECHECK_USEC (5 * USEC_PER_SEC)

/* The word of KeepAnnotations= that the pod carries, or NULL. */
static const char *find_keep_annotation(const Pod *pod, const Policy *policy) {
    FOREACH(word, policy->keep_annotations.items, policy->keep_annotations.n) {
        _cleanup_free_ char *key = xstrndup(*word, strcspn(*word, "="));
        const char *wanted = startswith(*word + strlen(key), "="), *value = pod_annotation(pod, key);

        if (value ? !wanted || strcasecmp(value, wanted) == 0 : pod->has_more_annotations)
            return *word;
    }
    return NULL;
}

static const Volume *find_local_data(const Pod *pod, const Policy *policy) {
    FOREACH(volume, pod->volumes, pod->n_volumes)
        if (policy->keep_local_data && volume->is_local_data)
            return volume;
    return NULL;
}

static bool has_given_up(const Pass *pass) {
    uint64_t limit = pass->policy->replace_limit;

    if (shared_limits_apply(pass)) /* the count over all nodes is met with those limits */
        return false;
    return limit != 0 && replacements_count(&pass->limiter->replacements, &pass->pod->ref, pass->now) >= limit;
}

static bool is_mass_failure(const Pass *pass) {
    const WorkloadCount *count = &pass->facts->node.workloads;
    uint64_t percent = pass->policy->pause_when_failing;

    return percent != 0 && count->n_in_trouble >= MASS_FAILURE_MIN && 100 * count->n_in_trouble >= percent * count->n;
}

Block guards_check_deletion(const Pass *pass, Cause cause) {
    if (find_keep_annotation(pass->pod, pass->policy))
        return BLOCK_KEEP_ANNOTATION;
    if (find_local_data(pass->pod, pass->policy))
        return BLOCK_LOCAL_DATA;
    if (cause != CAUSE_DRIFT && has_given_up(pass))
        return BLOCK_GAVE_UP;
    return is_mass_failure(pass) ? BLOCK_MASS_FAILURE : BLOCK_NONE;
}

usec_t guards_recheck_usec(const Pass *pass, Block block) {
    if (block == BLOCK_MASS_FAILURE)
        return pass->now + MASS_FAILURE_RECHECK_USEC;
    return block == BLOCK_GAVE_UP ? pass->now + USEC_PER_MINUTE : USEC_INFINITY;
}

char *guards_describe(const Pass *pass, Block block) {
    const WorkloadCount *count = &pass->facts->node.workloads;

    if (pass->barrier && block == BLOCK_SHARED_STATE)
        return xstrdup(pass->barrier->failure);
    if (pass->barrier)
        return xasprintf("record " SHARED_NAMESPACE "/%s", pass->barrier->name);

    switch (block) {
    case BLOCK_KEEP_ANNOTATION:
        return xstrdup(find_keep_annotation(pass->pod, pass->policy));
    case BLOCK_LOCAL_DATA:
        return xasprintf("volume %s", find_local_data(pass->pod, pass->policy)->name);
    case BLOCK_GAVE_UP:
        return xasprintf("%" PRIu64 " replaced in vain",
                         replacements_count(&pass->limiter->replacements, &pass->pod->ref, pass->now));
    case BLOCK_MASS_FAILURE:
        return xasprintf("%" PRIu64 " of %" PRIu64 " workloads", count->n_in_trouble, count->n);
    default:
        return NULL;
    }
}
