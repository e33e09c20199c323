/* When a pod is deleted. The question is asked afresh on each look, so an eviction goes out only while it is wanted. */
#include "policy/delete.h"

#include "policy/actions/eviction.h"
#include "policy/actions/save-logs.h"
#include "policy/checks/checks.h"
#include "policy/checks/guards.h"
#include "policy/checks/shared-limits.h"
#include "policy/observe/health.h"
#include "policy/observe/rule-causes.h"
#include "policy/pass/progress.h"
#include "policy/state/describe.h"
#include "policy/triggers/doubts.h"
#include "policy/triggers/group.h"

#define ORDER_RETRY_FIRST_USEC (2 * USEC_PER_SEC)
#define ORDER_RETRY_MAX_USEC (30 * USEC_PER_SEC)

static void consider(Intent *intent, Cause cause, const char *origin, usec_t since, usec_t delay) {
    if (since != 0)
        intent_consider(intent, cause, origin, usec_add(since, delay));
}

static void consider_intent(Intent *intent, Intent other) {
    if (other.cause != CAUSE_NONE)
        intent_consider(intent, other.cause, other.origin, other.due_usec);
}

static bool is_deadline(Cause cause) {
    return cause == CAUSE_START_DEADLINE || cause == CAUSE_UNREADY_DEADLINE;
}

/* Readiness can come to light late: after a restart of the agent, or in the reading that precedes the eviction. A pod
 * that may have recovered in time gets its settling time. */
static bool may_have_recovered(const Pass *pass, const Intent *intent) {
    if (is_deadline(intent->cause))
        return health_may_settle(pass, intent->due_usec);
    if (pass->policy->delete_delay_usec > 0)
        return health_may_settle(pass, 0);
    return health_seems_recovered(pass);
}

static Intent deletion_for_trouble(const Pass *pass, ExitCertainty least) {
    const Policy *policy = pass->policy;
    const History *history = pass->history;
    const Health *health = &history->health;
    const char *const *origins = policy->origins;
    usec_t delay = policy->delete_delay_usec;
    Intent intent = {0};

    /* A recycle either settles all trouble, or ends in a deletion of its own. */
    if (recycle_has_begun(&history->recycle))
        return intent;

    intent = ruled_intent(pass, RULE_DELETE, least, delay);
    consider_intent(&intent, group_wants_condemned(pass, least));
    if (policy->on_oom == ON_OOM_DELETE)
        consider(&intent, CAUSE_OOM, origins[KEY_ON_OOM], unruled_oom_since(pass), delay);
    if (policy->recovery == RECOVERY_DELETE)
        consider(&intent, CAUSE_FAILURE, origins[KEY_RECOVERY], unruled_failing_since(pass, least), delay);
    if (policy->group || !recovery_acts_on_group(policy->recovery))
        consider(&intent, CAUSE_FAILURE_LIMIT, origins[KEY_FAILURE_LIMIT],
                 exits_limit_since(&history->exits, policy->failure_limit, least), delay);
    if (health->overdue == CAUSE_START_DEADLINE)
        consider(&intent, CAUSE_START_DEADLINE, origins[KEY_START_DEADLINE], health->covered_since_usec,
                 policy->start_deadline_usec);
    if (health->overdue == CAUSE_UNREADY_DEADLINE)
        consider(&intent, CAUSE_UNREADY_DEADLINE, origins[KEY_UNREADY_DEADLINE], health->unhealthy_since_usec,
                 policy->unready_deadline_usec);

    if (intent.cause != CAUSE_NONE && may_have_recovered(pass, &intent))
        intent.due_usec = MAX(intent.due_usec, health->ready_since_usec + SETTLE_USEC);
    return intent;
}

static Intent automatic_deletion(const Pass *pass) {
    const Policy *policy = pass->policy;
    usec_t drift_since = pass->history->admission.drift_since_usec;

    if (policy->recovery == RECOVERY_NONE)
        return (Intent){0};

    Intent intent = deletion_for_trouble(pass, CERTAINTY_CONFIRMED);
    consider_intent(&intent, group_deletion(pass));
    if (policy->on_drift == ON_DRIFT_DELETE && drift_since != 0) {
        /* A missing image bars the other causes, but not this one. */
        if (image_blocks_deletion(pass))
            intent = (Intent){0};
        consider(&intent, CAUSE_DRIFT, policy->origins[KEY_ON_DRIFT], drift_since, policy->delete_delay_usec);
    }
    if (intent.cause == CAUSE_NONE && exits_first_open(&pass->history->exits)) {
        intent = deletion_for_trouble(pass, CERTAINTY_PRESUMED);
        intent.presumed = true;
    }
    return intent;
}

static bool will_be_recreated(const Pod *pod, const Policy *policy) {
    FOREACH(kind, policy->delete_owners.items, policy->delete_owners.n) {
        bool bare = strcasecmp(*kind, "none") == 0;

        if (pod->ref.owner_kind ? !bare && strcasecmp(*kind, pod->ref.owner_kind) == 0 : bare)
            return !pod->mirror;
    }
    return false;
}

static Block specific_block(const Pass *pass, Cause cause) {
    if (!will_be_recreated(pass->pod, pass->policy))
        return BLOCK_OWNER_KIND;
    if (cause != CAUSE_RELEASE && cause != CAUSE_DRIFT && image_blocks_deletion(pass))
        return BLOCK_WAITING_FOR_IMAGE;
    return cause_has(cause, CAUSE_IS_AUTOMATIC) ? guards_check_deletion(pass, cause) : BLOCK_NONE;
}

/* A wait for an eviction that may yet be refused is not reported. */
static bool wait_for_turn(Pass *pass, Intent *intent, LimitWait wait, Block block) {
    if (pass->now >= wait.usec)
        return true;
    pass_wake_at(pass, wait.usec);
    if (!wait.tentative) {
        intent->block = block;
        intent->retry_usec = wait.usec;
    } else {
        pass_debug(pass, "Waiting for another pod's eviction.");
        intent_keep_waiting(pass, intent);
    }
    return false;
}

/* The members of a group go together. It is their incidents that are spaced. */
static bool wait_for_owner(Pass *pass, Intent *intent, const DeleteLimiter *limiter) {
    return intent->cause == CAUSE_GROUP ||
           wait_for_turn(pass, intent, limiter_owner_wait(limiter, &pass->pod->ref, pass->now), BLOCK_OWNER_BACKOFF);
}

static bool wait_for_budget(Pass *pass, Intent *intent) {
    const PodRef *ref = &pass->pod->ref;

    if (intent->cause == CAUSE_RELEASE)
        return true;
    if (!wait_for_owner(pass, intent, pass->limiter))
        return false;

    limiter_join_queue(pass->limiter, ref, intent->due_usec);
    LimitWait wait = limiter_node_wait(pass->limiter, pass->facts->node.delete_limit, ref, intent->due_usec, pass->now);
    return wait_for_turn(pass, intent, wait, BLOCK_DELETE_LIMIT);
}

/* A dry run waits for its turn too, and then counts against the later dry runs. */
static void rehearse_limits(Pass *pass, Intent *intent) {
    const PodRef *ref = &pass->pod->ref;
    Rate limit = pass->facts->node.delete_limit;

    if (intent->cause == CAUSE_RELEASE || pass->history->gate.deletion.block == BLOCK_DRY_RUN)
        return;

    DeleteLimiter *dry_runs = limiter_for_dry_runs(pass->limiter);
    if (wait_for_owner(pass, intent, dry_runs) &&
        wait_for_turn(pass, intent, limiter_node_wait(dry_runs, limit, ref, 0, pass->now), BLOCK_DELETE_LIMIT))
        limiter_charge(dry_runs, limit, ref, pass->now);
}

/* A StatefulSet creates a pod only while all before it are Ready, unless it is Parallel, which a node cannot read. */
static bool needs_order_check(const Pass *pass) {
    return streq(pass->pod->ref.owner_kind, "StatefulSet") && pod_ordinal(pass->pod) != 0 &&
           !(pass->policy->ignored_blocks & IGNORE_ORDERED_START);
}

/* Until when it is known that the pod would be recreated. If that is past, it asks again. */
static usec_t confirm_order(Pass *pass, Intent *intent) {
    OrderCheck *order = &pass->history->order;
    usec_t until = order->passed_usec != 0 ? order->passed_usec + FRESH_READ_MAX_AGE_USEC : 0;

    if (!needs_order_check(pass))
        return USEC_INFINITY;
    if (pass->now < until)
        return until;

    if (order->n_refusals > 0) {
        intent->block = BLOCK_ORDERED_START;
        intent->retry_usec = order->retry_usec;
    }
    pass_wake_at(pass, order->retry_usec);
    if (pass->now < order->retry_usec)
        return until;
    if (order->asked_usec == 0)
        order->asked_usec = pass->now;
    pass_step(pass, STEP_CHECK_ORDER, NULL);
    return until;
}

void delete_order_checked(Pass *pass, StepResult result, const char *message) {
    OrderCheck *order = &pass->history->order;
    usec_t asked = order->asked_usec;

    order->asked_usec = 0;
    if (result == STEP_DONE && asked + FRESH_READ_MAX_AGE_USEC <= pass->now) {
        result = STEP_FAILED;
        message = "the answer came too late to be trusted";
    }
    /* A pod that was waiting for the others gets the time to follow them. */
    if (result == STEP_DONE && order->n_refusals > 0 && !order->settling) {
        order->settling = true;
        order->retry_usec = pass->now + SETTLE_USEC;
    } else if (result == STEP_DONE)
        *order = (OrderCheck){.passed_usec = asked};
    else if (result != STEP_DROPPED) {
        pass_debug(pass, "The StatefulSet may not recreate the pod: %s.", message);
        order->settling = false;
        order->passed_usec = 0;
        order->retry_usec = pass->now + usec_doubled(ORDER_RETRY_FIRST_USEC, order->n_refusals++, ORDER_RETRY_MAX_USEC);
    }
}

/* Until when the eviction may be sent, or 0 while something that it needs is still to come. */
static usec_t prepare_eviction(Pass *pass, Intent *intent) {
    usec_t until = confirm_order(pass, intent);

    if (pass->now >= until || !gate_confirm(pass, intent, is_deadline(intent->cause)) || !save_logs_of_pod(pass))
        return 0;
    if (!eviction_may_pass(pass, intent) || (intent->cause == CAUSE_GROUP && !group_is_ready(pass, intent)))
        return 0;

    usec_t place_until = shared_limits_take(pass, intent);
    return MIN(MIN(until, place_until), pass->facts->confirmed_usec + FRESH_READ_MAX_AGE_USEC);
}

/* Whether the eviction is on its way: waiting for evidence or for the disk, or listed. */
static bool try_eviction(Pass *pass, Intent *intent, const char *detail) {
    const Deletion *deletion = &pass->history->deletion;

    intent->block = gate_check(pass, intent->cause, specific_block(pass, intent->cause));
    pass_wake_at(pass, guards_recheck_usec(pass, intent->block));
    if (intent->block == BLOCK_DRY_RUN)
        rehearse_limits(pass, intent);
    if (intent->block != BLOCK_NONE)
        return false;
    /* It has had its turn and its evidence, and its send-by time bounds their age. */
    if (pass->history->eviction.state == EVICTION_SENDING && !intent->presumed) {
        eviction_try(pass, intent, detail, 0);
        return true;
    }

    if (intent->cause == CAUSE_GROUP && group_must_be_told(pass, ACTION_DELETE)) {
        group_tell(pass, intent, ACTION_DELETE);
        return false;
    }

    pass_wake_at(pass, deletion->retry_usec);
    if (pass->now < deletion->retry_usec) {
        pass_debug(pass, "Waiting to try the eviction again.");
        intent->block = deletion->refused ? BLOCK_PDB : BLOCK_NONE;
        intent->retry_usec = deletion->retry_usec;
        return false;
    }
    if (deletion->probe == PROBE_TURNED_DOWN && !eviction_may_pass(pass, intent))
        return false;
    if (!wait_for_budget(pass, intent))
        return false;

    bool has_room = shared_limits_have_room(pass, intent);
    usec_t send_by = has_room ? prepare_eviction(pass, intent) : 0;
    /* It holds a place in the queue only while the node's limit is what it waits for. */
    if (send_by != 0 || !has_room || intent->block != BLOCK_NONE || intent->presumed)
        limiter_leave_queue(pass->limiter, &pass->pod->ref);
    if (send_by == 0)
        return has_room && intent->block == BLOCK_NONE;

    eviction_try(pass, intent, detail, send_by);
    return true;
}

static char *describe_cause(const Pass *pass, Cause cause) {
    if (cause == CAUSE_GROUP)
        return group_describe(pass, ACTION_DELETE);

    _cleanup_free_ char *facts = history_describe_cause(pass->history, pass->policy, cause);
    char *text = is_deadline(cause) ? pod_describe_wait(pass) : NULL;

    if (facts)
        string_extend(&text, "; ", "%s", facts);
    return text;
}

void delete_decide(Pass *pass) {
    Intent *intent = &pass->outcome->deletion;
    _cleanup_free_ char *detail = NULL;
    bool on_its_way = false;

    limiter_leave_queue(pass->limiter, &pass->pod->ref);
    if (!pod_is_ending(pass)) {
        detail = release_deletion_reason(pass);
        if (detail)
            *intent = (Intent){.cause = CAUSE_RELEASE, .origin = pass->policy->origins[KEY_ON_RELEASE]};
        else if (!(detail = ruled_deletion_reason(pass, intent))) {
            *intent = automatic_deletion(pass);
            detail = describe_cause(pass, intent->cause);
        }
    }

    pass_wake_at(pass, intent->due_usec);
    if (intent->cause == CAUSE_NONE) {
        eviction_forget_tries(pass);
        pass->history->order = (OrderCheck){.asked_usec = pass->history->order.asked_usec};
    } else if (pass->now >= intent->due_usec && !pass->pod->all_restarting)
        on_its_way = try_eviction(pass, intent, detail);

    if (!on_its_way)
        eviction_hold_back(pass);
    gate_report(pass, ACTION_DELETE, intent, detail);
    pass->barrier = NULL;
}
