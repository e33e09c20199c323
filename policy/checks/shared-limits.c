#include "policy/checks/shared-limits.h"

#include "policy/checks/shared-state.h"
#include "policy/pass/member.h"

/* What is left of a place must do for recording the eviction and sending it. */
#define PLACE_MARGIN_USEC (2 * USEC_PER_SEC)

/* What a deletion asks of one record. */
typedef struct Need {
    char *record; /* its name, or NULL if it asks nothing */
    Claim claim;
    bool is_optional; /* the node counts alone where the shared state is not set up */
} Need;

static void need_done(Need *need) {
    free(need->record);
}

bool shared_limits_apply(const Pass *pass) {
    return pass->limiter->shared &&
           (pass->facts->node.cluster_delete_limit.count != 0 || pass->policy->owner_delete_limit.count != 0);
}

/* A group's deletion counts once, by the member that has asked for it. */
static bool is_counted(const Pass *pass, Cause cause) {
    return !cause_has(cause, CAUSE_ACTS_ON_GROUP) || (member_has_opened(pass) && !member_is_condemned(pass));
}

static Need cluster_need(const Pass *pass, Cause cause) {
    Rate limit = pass->facts->node.cluster_delete_limit;

    if (!shared_limits_apply(pass) || limit.count == 0 || !is_counted(pass, cause))
        return (Need){0};
    return (Need){.record = xstrdup(SHARED_CLUSTER_RECORD),
                  .claim = {.limit = limit, .block = BLOCK_CLUSTER_DELETE_LIMIT}};
}

char *owner_record_name(const Pass *pass) {
    return shared_record_name("owner", pass->pod->ref.namespace, pass->pod->ref.owner_uid);
}

uint64_t owner_record_revision(const Pass *pass) {
    return string_hash(string_or(pass->pod->ref.template_hash, ""));
}

bool replace_limit_applies(const Pass *pass, Cause cause) {
    return pass->policy->replace_limit != 0 && cause_has(cause, CAUSE_BLAMES_POD) && is_counted(pass, cause);
}

static Need owner_need(const Pass *pass, Cause cause) {
    const Policy *policy = pass->policy;
    bool counts_as_replacement = replace_limit_applies(pass, cause), is_optional = !shared_limits_apply(pass);

    if (!pass->limiter->shared || !pass->pod->ref.owner_uid || (is_optional && !counts_as_replacement) ||
        !is_counted(pass, cause))
        return (Need){0};

    _cleanup_free_ char *name = owner_record_name(pass);
    if (is_optional && shared_is_absent(shared_find(pass->limiter->shared, name), pass->now))
        return (Need){0};
    return (Need){
        .record = TAKE_PTR(name),
        .claim = {.limit = policy->owner_delete_limit,
                  .block = BLOCK_OWNER_DELETE_LIMIT,
                  .is_spaced = !cause_has(cause, CAUSE_ACTS_ON_GROUP),
                  .revision = counts_as_replacement ? owner_record_revision(pass) : 0,
                  .replace_limit = policy->replace_limit,
                  .proof_usec = replacement_proof_usec(usec_sub(pass->now, pass->pod->created_usec)),
                  .node = string_hash(pass->facts->node.name)},
        .is_optional = is_optional,
    };
}

bool deletion_needs_place(const Pass *pass, Cause cause) {
    _cleanup_(need_done) Need need = owner_need(pass, cause);

    return cause_has(cause, CAUSE_IS_AUTOMATIC) && (need.record || shared_limits_apply(pass));
}

static usec_t place_valid_until(const Pass *pass, const SharedCopy *copy) {
    usec_t until = copy ? shared_place_valid_until(copy, pass->pod->ref.uid) : 0;

    return pass->now + PLACE_MARGIN_USEC < until ? until : 0;
}

/* Places are compared with the server's time of the last reading, so only a new reading shows one come free. */
static Refusal find_refusal(const Pass *pass, const SharedCopy *copy, const Need *need) {
    return shared_record_refusal(&copy->record, pass->pod->ref.uid, &need->claim, copy->clock.stamp);
}

static CheckResult check_room(const Pass *pass, const Need *need) {
    const SharedCopy *copy = need->record ? shared_find(pass->limiter->shared, need->record) : NULL;

    if (!need->record)
        return check_passed();
    /* A place may have been taken for a cause that ReplaceLimit= does not apply to. */
    if (copy && place_valid_until(pass, copy) != 0 && find_refusal(pass, copy, need).block != BLOCK_GAVE_UP)
        return check_passed();

    CheckResult result = need->is_optional ? check_optional_record(pass, copy) : check_record_is_reachable(pass, copy);
    if (!copy || result.status != CHECK_PASSED)
        return result;

    Refusal refusal = find_refusal(pass, copy, need);
    if (refusal.block == BLOCK_NONE)
        return check_passed();
    if (refusal.tentative)
        return check_contended(pass, 0);

    result =
        check_blocked_until(refusal.block, MAX(copy->poll_usec, local_time(&copy->clock, refusal.until_stamp).latest));
    result.detail = xasprintf("record " SHARED_NAMESPACE "/%s", copy->name);
    return result;
}

static void ask_for_room(Pass *pass, const Need *need) {
    SharedCopy *copy = ask_record(pass, need->record);
    CheckResult reachable = check_record_is_reachable(pass, copy);

    free(reachable.detail);
    if (reachable.status == CHECK_PASSED)
        pass_wake_at(pass,
                     shared_poll(pass->limiter->shared, copy, find_refusal(pass, copy, need).until_stamp, pass->now));
}

CheckResult check_cluster_record(const Pass *pass, const Candidate *candidate) {
    _cleanup_(need_done) Need need = cluster_need(pass, candidate->cause);

    return check_room(pass, &need);
}

void ask_cluster_record(Pass *pass, const Candidate *candidate) {
    _cleanup_(need_done) Need need = cluster_need(pass, candidate->cause);

    ask_for_room(pass, &need);
}

CheckResult check_owner_record(const Pass *pass, const Candidate *candidate) {
    _cleanup_(need_done) Need need = owner_need(pass, candidate->cause);

    return check_room(pass, &need);
}

void ask_owner_record(Pass *pass, const Candidate *candidate) {
    _cleanup_(need_done) Need need = owner_need(pass, candidate->cause);

    ask_for_room(pass, &need);
}

static usec_t take_place(Pass *pass, const Need *need) {
    if (!need->record)
        return USEC_INFINITY;

    SharedCopy *copy = shared_ensure(pass->limiter->shared, need->record, pass->now);
    usec_t until = place_valid_until(pass, copy);
    if (until != 0)
        return until;

    pass_debug(pass, "Taking a place in the shared record %s.", copy->name);
    pass_edit(pass, copy, (Edit){.kind = EDIT_TAKE, .pod = pass->pod->ref.uid, .claim = need->claim});
    return 0;
}

usec_t shared_limits_take(Pass *pass, Cause cause) {
    if (!cause_has(cause, CAUSE_IS_AUTOMATIC))
        return USEC_INFINITY;

    _cleanup_(need_done) Need of_owner = owner_need(pass, cause), of_cluster = cluster_need(pass, cause);
    usec_t owner_until = take_place(pass, &of_owner);
    usec_t cluster_until = owner_until != 0 ? take_place(pass, &of_cluster) : 0;
    return MIN(owner_until, cluster_until);
}
