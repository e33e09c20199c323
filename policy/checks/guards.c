#include "policy/checks/guards.h"

#include "policy/checks/shared-limits.h"
#include "policy/checks/shared-state.h"
#include "policy/pass/progress.h"

/* Other pods' recovery does not wake this one. */
#define MASS_FAILURE_RECHECK_USEC (5 * USEC_PER_SEC)
#define GAVE_UP_RECHECK_USEC USEC_PER_MINUTE

static bool will_be_recreated(const Pod *pod, const Policy *policy) {
    FOREACH(kind, policy->delete_owners.items, policy->delete_owners.n) {
        bool bare = strcasecmp(*kind, "none") == 0;

        if (pod->ref.owner_kind ? !bare && strcasecmp(*kind, pod->ref.owner_kind) == 0 : bare)
            return !pod->mirror;
    }
    return false;
}

CheckResult check_owner_kind(const Pass *pass, _unused_ const Candidate *candidate) {
    return check_blocked_if(!will_be_recreated(pass->pod, pass->policy), BLOCK_OWNER_KIND);
}

CheckResult check_image(const Pass *pass, _unused_ const Candidate *candidate) {
    return check_blocked_if(image_blocks_deletion(pass), BLOCK_WAITING_FOR_IMAGE);
}

CheckResult check_keep_annotation(const Pass *pass, _unused_ const Candidate *candidate) {
    FOREACH(word, pass->policy->keep_annotations.items, pass->policy->keep_annotations.n) {
        _cleanup_free_ char *key = xstrndup(*word, strcspn(*word, "="));
        const char *wanted = startswith(*word + strlen(key), "="), *value = pod_annotation(pass->pod, key);

        if (value && (!wanted || strcasecmp(value, wanted) == 0))
            return check_blocked(BLOCK_KEEP_ANNOTATION, xstrdup(*word), 0);
        if (!value && pass->pod->has_more_annotations)
            return check_blocked(BLOCK_KEEP_ANNOTATION, xasprintf("too many annotations to rule out %s", key), 0);
    }
    return check_passed();
}

CheckResult check_local_data(const Pass *pass, const Candidate *candidate) {
    FOREACH(volume, pass->pod->volumes, pass->pod->n_volumes)
        if (pass->policy->keep_local_data && volume->is_local_data &&
            !(candidate->method == METHOD_RECYCLE && strv_contains(&pass->policy->keep_volumes, volume->name)))
            return check_blocked(BLOCK_LOCAL_DATA, xasprintf("volume %s", volume->name), 0);
    return check_passed();
}

/* Where the shared state is set up, the owner's record counts instead, over all nodes. */
CheckResult check_replace_limit(const Pass *pass, const Candidate *candidate) {
    uint64_t count = replacements_count(&pass->limiter->replacements, &pass->pod->ref, pass->now);

    if (!replace_limit_applies(pass, candidate->cause) || count < pass->policy->replace_limit ||
        shared_limits_apply(pass))
        return check_passed();

    _cleanup_free_ char *name = owner_record_name(pass);
    const SharedCopy *copy = pass->limiter->shared ? shared_find(pass->limiter->shared, name) : NULL;
    if (pass->limiter->shared && !(copy && copy->failure))
        return copy && copy->clock.stamp != 0 ? check_passed() : check_waiting("a shared record", 0);
    return check_blocked(BLOCK_GAVE_UP, xasprintf("%" PRIu64 " replaced in vain", count),
                         pass->now + GAVE_UP_RECHECK_USEC);
}

void ask_replace_limit(Pass *pass, _unused_ const Candidate *candidate) {
    _cleanup_free_ char *name = owner_record_name(pass);
    Shared *shared = pass->limiter->shared;
    const SharedCopy *copy = shared ? shared_find(shared, name) : NULL;

    /* A copy that is not asked for is forgotten in time, and is then read anew. */
    if (shared && !(copy && copy->absent_usec != 0))
        (void)ask_record(pass, name);
}

CheckResult check_mass_failure(const Pass *pass, _unused_ const Candidate *candidate) {
    const WorkloadCount *count = &pass->facts->node.workloads;
    uint64_t percent = pass->policy->pause_when_failing;

    if (percent == 0 || count->n_in_trouble < MASS_FAILURE_MIN || 100 * count->n_in_trouble < percent * count->n)
        return check_passed();
    return check_blocked(BLOCK_MASS_FAILURE,
                         xasprintf("%" PRIu64 " of %" PRIu64 " workloads", count->n_in_trouble, count->n),
                         pass->now + MASS_FAILURE_RECHECK_USEC);
}
