/* Which rule decides, by the manual. The agent does not always know all of an exit, so each account of it that the
 * agent may have is tried, and the answer is a set. */
#include <signal.h>

#include "test/sim/sim.h"

#define NO_CODE (-1)

typedef struct Account {
    const char *container; /* NULL for a sandbox */
    int32_t code, signal;
    OomScope scope;
    bool survived;
} Account;

static bool covers(const SimRule *rule, const Account *account) {
    bool in_range = account->code >= rule->first_code && account->code <= rule->last_code;

    if (rule->container &&
        (!account->container || streq(rule->container, account->container) == rule->excludes_container))
        return false;
    if (rule->has_codes && (account->code == NO_CODE || in_range == rule->excludes_codes))
        return false;
    if (rule->signal != 0 && rule->signal != account->signal)
        return false;
    return rule->scope != OOM_SCOPE_UNKNOWN ? rule->scope == account->scope : !account->survived;
}

static unsigned decide(const Rules *rules, Account account) {
    Ruling ruling = RULING_NONE;

    FOREACH(rule, rules->exit_rules + 0, rules->n_exit_rules)
        if (covers(rule, &account))
            ruling = rule->ruling;
    return ruling;
}

unsigned rulings_in_use(const Rules *rules) {
    unsigned rulings = 0;

    FOREACH(rule, rules->exit_rules + 0, rules->n_exit_rules)
        rulings |= rule->ruling;
    return rulings;
}

unsigned rulings_for_loss(const Rules *rules) {
    return decide(rules, (Account){.code = NO_CODE});
}

/* To the kernel, a container that exits with 143 has had no signal. */
static unsigned decide_by_signal(const Rules *rules, Account account, bool may_be_unwitnessed) {
    unsigned rulings = 0;

    account.signal = account.code == 128 + SIGKILL ? SIGKILL : 0;
    if (sim.has_ebpf)
        rulings |= decide(rules, account);
    account.signal = account.code > 128 ? account.code - 128 : 0;
    if (!sim.has_ebpf || may_be_unwitnessed)
        rulings |= decide(rules, account);
    return rulings;
}

static bool ended_near_oom(const Run *run) {
    return run->oom_usec != 0 && run->oom_usec + MANUAL_OOM_USEC > run->exited_usec;
}

/* Only a container's last kill is remembered, and it is tied to the exit by their dates. */
static bool oom_may_be_unknown(const Box *box, const Run *run) {
    FOREACH(later, box->runs, box->n_runs)
        if (later > run && later->oom_usec != 0)
            return true;
    return !ended_near_oom(run) || run->oom_seen_in_life != sim.agent.life || sim.clock_stepped;
}

static unsigned decide_on_exit(const Rules *rules, const Box *box, const Run *run, bool at_worst) {
    Account account = {.container = box->spec->name, .code = run->exit_code};
    bool may_be_unwitnessed = at_worst || run->exited_usec < sim.agent.up_usec || run->started_usec == 0;
    unsigned rulings = 0;

    if (at_worst || run->code_may_be_lost || run->boot != sim.boot)
        rulings |= decide(rules, (Account){.container = account.container, .code = NO_CODE});
    if (at_worst || oom_may_be_unknown(box, run))
        rulings |= decide_by_signal(rules, account, may_be_unwitnessed);
    account.scope = run->oom_scope;
    if (at_worst || ended_near_oom(run) || sim.clock_stepped)
        rulings |= decide_by_signal(rules, account, may_be_unwitnessed);
    return rulings;
}

unsigned rulings_for_exit(const Rules *rules, const Box *box, const Run *run) {
    return decide_on_exit(rules, box, run, false);
}

unsigned rulings_for_exit_at_worst(const Rules *rules, const Box *box, const Run *run) {
    return decide_on_exit(rules, box, run, true);
}

static bool was_stopped_by_agent(const Run *run) {
    return run->first_stop_usec != 0 && run->killer == KILLER_RUNTIME;
}

static bool may_have_failed(const Run *run) {
    return run->blame != BLAME_NONE && run->ignored_in_life != sim.agent.life && !was_stopped_by_agent(run);
}

unsigned rulings_for_failures(const Rules *rules, const SimPod *pod, usec_t from) {
    unsigned rulings = 0;

    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (may_have_failed(run) && run->exited_usec >= from)
                rulings |= rulings_for_exit(rules, box, run);
    /* A loss counts from when the new sandbox is there. */
    if (pod->n_losses > 0 && MAX(pod->losses[pod->n_losses - 1].usec, pod->sandbox_began_usec) >= from)
        rulings |= rulings_for_loss(rules);
    return rulings;
}

unsigned rulings_for_survivor(const Rules *rules, const Box *box, const Run *run) {
    return decide(rules,
                  (Account){.container = box->spec->name, .code = NO_CODE, .scope = run->oom_scope, .survived = true});
}

/* A kill that has ended the run goes by the rule for that exit, unless the exit passes for a stop. */
static unsigned decide_on_oom(const Rules *rules, const Box *box, const Run *run) {
    unsigned rulings = 0;

    if (run->survived_oom || run->blame != BLAME_FAILURE || run->code_may_be_lost || oom_may_be_unknown(box, run))
        rulings |= rulings_for_survivor(rules, box, run);
    if (run->state == INSTANCE_EXITED && !was_stopped_by_agent(run) && (ended_near_oom(run) || sim.clock_stepped))
        rulings |= rulings_for_exit(rules, box, run);
    return rulings;
}

unsigned rulings_for_ooms(const Rules *rules, const SimPod *pod, usec_t from) {
    unsigned rulings = 0;

    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (run->oom_usec != 0 && MAX(run->oom_usec, run->exited_usec) >= from)
                rulings |= decide_on_oom(rules, box, run);
    return rulings;
}

usec_t pod_untroubled_usec(const SimPod *pod) {
    return MAX(pod->witness.seen_healthy_usec, pod->witness.old_until_usec);
}

unsigned rulings_for_trouble(const Rules *rules, const SimPod *pod) {
    usec_t from = pod_untroubled_usec(pod);

    return rulings_for_failures(rules, pod, from) | rulings_for_ooms(rules, pod, from);
}
