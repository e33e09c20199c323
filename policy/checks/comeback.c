#include "policy/checks/comeback.h"

#include "policy/checks/answer.h"
#include "policy/pass/progress.h"

#define START_RETRY_MAX_USEC (30 * USEC_PER_SEC)
#define NODE_FULL_PATIENCE_USEC (10 * USEC_PER_MINUTE)
/* Other pods' comings and goings do not wake this one. */
#define NODE_FULL_RECHECK_USEC (5 * USEC_PER_SEC)

static const char *find_untolerated(const Labels *taints, const Toleration *tolerations, size_t n) {
    return taints ? taints_untolerated(taints, tolerations, n) : NULL;
}

/* The kubelet turns away new pods under these, whatever they tolerate. */
static const char *find_pressure(const Labels *taints) {
    static const char *const keys[] = {"node.kubernetes.io/disk-pressure", "node.kubernetes.io/pid-pressure"};

    FOREACH(key, keys + 0, ELEMENTSOF(keys))
        if (taints && labels_get(taints, *key))
            return *key;
    return NULL;
}

/* Why this node would not take the pod again, or NULL. A cordon shows as a taint. */
static char *describe_refusal_by_node(const Pass *pass) {
    const NodeFacts *node = &pass->facts->node;
    const Pod *pod = pass->pod;
    const char *taint = find_untolerated(node->no_execute_taints, pod->tolerations, pod->n_tolerations);

    if (!taint && !pod->skips_scheduler)
        taint =
            find_untolerated(node->no_schedule_taints, pod->no_schedule_tolerations, pod->n_no_schedule_tolerations);
    if (!taint)
        taint = find_pressure(node->no_schedule_taints);
    if (taint)
        return xasprintf("a new pod can run only on this node, which has the taint %s", taint);
    if (!affinity_matches(&pod->affinity, node->name, node->labels))
        return xstrdup("a new pod can run only on this node, whose labels no longer match it");
    return NULL;
}

static CheckResult check_node_takes_it_back(const Pass *pass) {
    char *refusal = describe_refusal_by_node(pass);

    return refusal ? check_blocked(BLOCK_NOT_RECREATED, refusal, 0) : check_passed();
}

/* A Job takes an evicted pod that exits with 0 for a success, and any other for a failure that its podFailurePolicy may
 * ignore or its backoffLimit may not forgive. */
CheckResult check_recreated(const Pass *pass, _unused_ const Candidate *candidate) {
    if (streq(pass->pod->ref.owner_kind, "Job"))
        return check_blocked(BLOCK_NOT_RECREATED, xstrdup("its Job would count the deletion as a success or a failure"),
                             0);
    return pod_is_bound_to_node(pass->pod) ? check_node_takes_it_back(pass) : check_passed();
}

/* Whether the pod may go although a waiting pod could take its place. */
static bool may_lose_its_place(const Pass *pass, const Candidate *candidate) {
    /* Replacing a pod that has only ever crashed, so late, would revive a rollout that has failed. */
    bool has_waited = (pass->history->health.was_healthy || cause_has(candidate->cause, CAUSE_IS_DEADLINE)) &&
                      pass->now >= usec_add(candidate->due_usec, NODE_FULL_PATIENCE_USEC);

    /* Groups fill their nodes by design, and one whose restarts do not help has nothing to lose. */
    return has_waited || !cause_has(candidate->cause, CAUSE_BLAMES_POD) ||
           cause_has(candidate->cause, CAUSE_ACTS_ON_GROUP) || pass->policy->ignored_blocks & IGNORE_NODE_FULL;
}

/* A node cannot see the pods that wait for room. Where it has room for one more like this, none of that size does. */
CheckResult check_node_has_room(const Pass *pass, const Candidate *candidate) {
    const char *scarce = pass->facts->neighbours.scarce_resource;

    if (!scarce || may_lose_its_place(pass, candidate))
        return check_passed();
    return check_blocked(BLOCK_NODE_FULL, xasprintf("too little %s", scarce), pass->now + NODE_FULL_RECHECK_USEC);
}

/* The right to ask comes with the shared state. */
CheckResult check_quota(const Pass *pass, _unused_ const Candidate *candidate) {
    if (!pass->limiter->shared || pass->policy->ignored_blocks & IGNORE_CANNOT_START)
        return check_passed();
    return answer_judge(pass, &pass->history->quota, BLOCK_CANNOT_START, "word of its quotas");
}

void ask_quota(Pass *pass, const Candidate *candidate) {
    pass->history->quota_may_be_full = may_lose_its_place(pass, candidate);
    if (answer_is_wanted(pass, &pass->history->quota))
        pass_ask(pass, STEP_CHECK_QUOTA);
}

void quota_checked(Pass *pass, StepResult result, const char *message) {
    if (result == STEP_DONE || (result == STEP_DEFERRED && pass->history->quota_may_be_full))
        answer_note_yes(pass, &pass->history->quota);
    else if (result != STEP_DROPPED)
        answer_note_no(pass, &pass->history->quota, message, START_RETRY_MAX_USEC);
}

/* name is a container's, or NULL for the pod. */
static CheckAnswer *start_check_of(History *history, const char *name) {
    return name ? &history_ensure_container(history, name)->start_check : &history->start_check;
}

static CheckResult judge_start_check(const Pass *pass, const CheckAnswer *check) {
    return answer_judge(pass, check, BLOCK_CANNOT_START, "word of what it needs to start again");
}

/* A container that is down already has nothing to lose. */
static bool would_be_stopped(const Pass *pass, const Container *container) {
    const LastRun *run = container_last_run(pass, container);

    return run->id && !run->exited && !(run->only_created && pass->facts->is_frozen);
}

static CheckResult check_targets_can_start(const Pass *pass, const Candidate *candidate) {
    usec_t expiry = USEC_INFINITY;

    FOREACH(target, candidate->targets, candidate->n_targets) {
        if (!would_be_stopped(pass, *target))
            continue;

        CheckResult result = judge_start_check(pass, &history_container(pass->history, (*target)->name)->start_check);
        if (result.status != CHECK_PASSED)
            return result;
        expiry = MIN(expiry, result.expiry_usec);
    }
    return check_passed_until(expiry);
}

CheckResult check_can_start(const Pass *pass, const Candidate *candidate) {
    if (pass->policy->ignored_blocks & IGNORE_CANNOT_START)
        return check_passed();
    if (methods[candidate->method].effect == METHOD_RESTART)
        return check_targets_can_start(pass, candidate);

    const Exit *culprit =
        cause_has(candidate->cause, CAUSE_NAMES_EXIT) ? history_culprit(pass->history, candidate->cause) : NULL;
    if (culprit && culprit->lacks_config)
        return check_blocked(BLOCK_CANNOT_START, xstrdup("a new pod would be refused too"), 0);

    CheckResult result = candidate->method != METHOD_RECYCLE && pass->history->is_only_here
                             ? check_node_takes_it_back(pass)
                             : check_passed();
    return result.status != CHECK_PASSED ? result : judge_start_check(pass, &pass->history->start_check);
}

static void ask_about(Pass *pass, const char *name) {
    if (!answer_is_wanted(pass, start_check_of(pass->history, name)))
        return;
    FOREACH(step, pass->outcome->steps, pass->outcome->n_steps)
        if (step->kind == STEP_CHECK_START && streq(step->id, name))
            return;
    pass_step(pass, STEP_CHECK_START, name);
}

void ask_can_start(Pass *pass, const Candidate *candidate) {
    if (methods[candidate->method].effect != METHOD_RESTART && candidate->result.block != BLOCK_NOT_RECREATED)
        ask_about(pass, NULL);
    FOREACH(target, candidate->targets, candidate->n_targets)
        if (would_be_stopped(pass, *target))
            ask_about(pass, (*target)->name);
}

void can_start_checked(Pass *pass, const Step *step, StepResult result, const char *message) {
    CheckAnswer *check = start_check_of(pass->history, step->id);

    if (result == STEP_DONE || result == STEP_ONLY_HERE) {
        answer_note_yes(pass, check);
        if (!step->id)
            pass->history->is_only_here = result == STEP_ONLY_HERE;
    } else if (result != STEP_DROPPED)
        answer_note_no(pass, check, message, START_RETRY_MAX_USEC);
}
