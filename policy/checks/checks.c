#include "policy/checks/checks.h"

#include "policy/checks/bad-values.h"
#include "policy/checks/brakes.h"
#include "policy/checks/comeback.h"
#include "policy/checks/containers.h"
#include "policy/checks/eviction-tries.h"
#include "policy/checks/fresh-read.h"
#include "policy/checks/group-poll.h"
#include "policy/checks/guards.h"
#include "policy/checks/memory-restart.h"
#include "policy/checks/node-limits.h"
#include "policy/checks/ordered-start.h"
#include "policy/checks/shared-limits.h"
#include "policy/checks/shared-state.h"
#include "policy/checks/standstill.h"
#include "policy/checks/turn.h"

#define EVICT (1U << METHOD_EVICT)
#define RESTART (1U << METHOD_RESTART)
#define RECYCLE (1U << METHOD_RECYCLE)
/* An eviction that the member has agreed to. Only a brake stops it now, since the others are going too. */
#define AGREED (1U << N_METHODS)
#define RESTARTS (RESTART | 1U << METHOD_RESTART_GROUP)
#define DELETE (EVICT | 1U << METHOD_DELETE_GROUP)
#define ENDS_POD (EVICT | RECYCLE)
#define ANY (~0U)

#define AUTOMATIC CAUSE_IS_AUTOMATIC

typedef struct Check {
    CheckStage stage;
    unsigned methods;  /* that it applies to */
    CauseFlags causes; /* it applies to those that have all of these */
    CheckResult (*check)(const Pass *pass, const Candidate *candidate);
    void (*ask)(Pass *pass, const Candidate *candidate); /* or NULL */
} Check;

/* The order is the manual's. Lasting bars come first, so that a dry run shows them, and so that a report names what is
 * worth fixing. The limits come before the readings, which cost requests and are good for seconds only. */
/* clang-format off */
static const Check checks[] = {
    {STAGE_BARS,     ANY,             0,                    check_bad_values,            NULL},
    {STAGE_BARS,     ANY,             0,                    check_namespace,             NULL},
    {STAGE_BARS,     DELETE | AGREED, 0,                    check_owner_kind,            NULL},
    {STAGE_BARS,     DELETE,          AUTOMATIC,            check_recreated,             NULL},
    {STAGE_BARS,     DELETE,          CAUSE_BLAMES_POD,     check_image,                 NULL},
    {STAGE_BARS,     RESTARTS,        0,                    check_restart_policy,        NULL},
    {STAGE_BARS,     DELETE,          AUTOMATIC,            check_keep_annotation,       NULL},
    {STAGE_BARS,     DELETE,          AUTOMATIC,            check_local_data,            NULL},
    {STAGE_BARS,     RECYCLE,         CAUSE_BLAMES_POD,     check_keep_annotation,       NULL},
    {STAGE_BARS,     RECYCLE,         CAUSE_BLAMES_POD,     check_local_data,            NULL},
    {STAGE_BARS,     RECYCLE,         CAUSE_BLAMES_POD,     check_mass_failure,          NULL},
    {STAGE_BARS,     EVICT,           CAUSE_BLAMES_POD,     check_replace_limit,         ask_replace_limit},
    {STAGE_BARS,     RESTART,         CAUSE_CUTS_BACKOFF,   check_hurried_restarts,      NULL},
    {STAGE_BARS,     DELETE,          AUTOMATIC,            check_mass_failure,          NULL},
    {STAGE_BARS,     RESTART,         CAUSE_FREES_MEMORY,   check_leaking,               NULL},
    {STAGE_BARS,     RESTART,         0,                    check_no_restart_under_way,  NULL},
    {STAGE_BARS,     RESTART,         0,                    check_targets_exist,         NULL},
    {STAGE_BARS,     ANY,             AUTOMATIC,            check_cordon,                NULL},
    {STAGE_BARS,     ANY,             0,                    check_pause,                 NULL},
    {STAGE_BARS,     ANY,             AUTOMATIC,            check_automatic_pause,       NULL},
    {STAGE_BARS,     ANY,             0,                    check_sources,               NULL},
    {STAGE_BARS,     ANY,             0,                    check_due,                   NULL},
    {STAGE_BARS,     EVICT,           CAUSE_BLAMES_POD,     check_node_has_room,         NULL},
    {STAGE_BARS,     RESTART,         CAUSE_FREES_MEMORY,   check_memory_spacing,        NULL},
    {STAGE_BARS,     DELETE,          AUTOMATIC,            check_dry_run_limits,        NULL},
    {STAGE_BARS,     ANY,             0,                    check_dry_run,               count_dry_run},
    {STAGE_BARS,     ANY,             0,                    check_state_is_writable,     NULL},

    {STAGE_TURN,     RESTART,         0,                    check_no_eviction_in_flight, NULL},
    {STAGE_TURN,     EVICT,           CAUSE_BLAMES_POD,     check_new_run,               NULL},
    {STAGE_TURN,     EVICT | AGREED,  0,                    check_eviction_retry,        NULL},
    {STAGE_TURN,     EVICT,           0,                    check_probe_after_refusal,   ask_eviction_probe},
    {STAGE_TURN,     EVICT,           AUTOMATIC,            check_owner_backoff,         NULL},
    {STAGE_TURN,     EVICT,           AUTOMATIC,            check_delete_limit,          join_delete_queue},
    {STAGE_TURN,     ANY,             CAUSE_ACTS_ON_GROUP,  check_group_record,          ask_group_record},
    {STAGE_TURN,     EVICT,           AUTOMATIC,            check_cluster_record,        ask_cluster_record},
    {STAGE_TURN,     EVICT,           AUTOMATIC,            check_owner_record,          ask_owner_record},

    {STAGE_READINGS, RESTART,         CAUSE_IS_PLANNED,     check_turn,                  ask_turn},
    {STAGE_READINGS, AGREED,          0,                    check_all_have_agreed,       NULL},
    {STAGE_READINGS, EVICT,           CAUSE_BLAMES_POD,     check_standstill,            ask_standstill},
    {STAGE_READINGS, EVICT,           0,                    check_ordered_start,         ask_ordered_start},
    {STAGE_READINGS, RESTART,         CAUSE_FREES_MEMORY,   check_restart_probe,         ask_restart_probe},
    {STAGE_READINGS, RESTARTS,        0,                    check_can_start,             ask_can_start},
    {STAGE_READINGS, ENDS_POD,        AUTOMATIC,            check_can_start,             ask_can_start},
    {STAGE_READINGS, EVICT,           AUTOMATIC,            check_quota,                 ask_quota},
    {STAGE_READINGS, RECYCLE,         AUTOMATIC,            check_kubelet_has_restarted, NULL},
    {STAGE_READINGS, EVICT,           CAUSE_ACTS_ON_GROUP,  check_is_out_of_service,     NULL},
    {STAGE_READINGS, ANY,             0,                    check_read_is_fresh,         ask_fresh_read},
    {STAGE_READINGS, RESTART,         0,                    check_exits_are_shown,       NULL},
    {STAGE_READINGS, RECYCLE,         0,                    check_marked_not_reusable,   NULL},
    {STAGE_READINGS, EVICT,           0,                    check_eviction_probe,        ask_eviction_probe},
    {STAGE_READINGS, ANY,             CAUSE_ACTS_ON_GROUP,  check_group_record_is_fresh, ask_group_record},
};
/* clang-format on */

static bool check_applies(const Check *check, const Candidate *candidate) {
    return check->methods & (candidate->is_agreed ? AGREED : 1U << candidate->method) &&
           cause_has(candidate->cause, check->causes);
}

/* A listed eviction has had its turn and its readings, and its send-by time bounds their age. */
static CheckStage last_stage(const Pass *pass, const Candidate *candidate) {
    const Eviction *eviction = &pass->history->eviction;
    bool is_listed =
        candidate->method == METHOD_EVICT && eviction->state == EVICTION_SENDING && eviction->cause == candidate->cause;

    return is_listed && !candidate->presumed ? STAGE_BARS : STAGE_READINGS;
}

void checks_run(const Pass *pass, Candidate *candidate) {
    usec_t expiry = USEC_INFINITY;

    FOREACH(check, checks + 0, ELEMENTSOF(checks)) {
        candidate->n_passed = (size_t)(check - checks);
        candidate->stage = check->stage;
        if (!check_applies(check, candidate) || check->stage > last_stage(pass, candidate))
            continue;

        candidate->result = check->check(pass, candidate);
        if (candidate->result.status != CHECK_PASSED)
            return;
        if (candidate->result.expiry_usec != 0)
            expiry = MIN(expiry, candidate->result.expiry_usec);
    }
    candidate->n_passed = ELEMENTSOF(checks);
    candidate->result.expiry_usec = expiry;
}

Block checks_find_block(const Pass *pass, const Candidate *candidate, BlockFlags flags) {
    FOREACH(check, checks + 0, ELEMENTSOF(checks)) {
        CheckResult result = check_applies(check, candidate) ? check->check(pass, candidate) : check_passed();

        free(result.detail);
        if (result.status == CHECK_BLOCKED && block_has(result.block, flags))
            return result.block;
    }
    return BLOCK_NONE;
}

void checks_ask(Pass *pass, const Candidate *candidate) {
    if (candidate->result.status == CHECK_PASSED || candidate->result.status == CHECK_OUTRANKED)
        return;
    if (checks[candidate->n_passed].ask)
        checks[candidate->n_passed].ask(pass, candidate);
}
