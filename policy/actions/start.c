#include "policy/actions/start.h"

#include "policy/actions/eviction.h"
#include "policy/actions/incident.h"
#include "policy/actions/recycle.h"
#include "policy/actions/restart.h"
#include "policy/checks/checks.h"
#include "policy/checks/fresh-read.h"
#include "policy/checks/node-limits.h"
#include "policy/checks/ordered-start.h"

typedef struct Starter {
    /* What must be done first. Returns until when that allows the start, or 0 while it is still to come. */
    usec_t (*prepare)(Pass *pass, const Candidate *candidate);
    /* Whether the record that is being written is for this candidate. */
    bool (*is_recording)(const Pass *pass, const Candidate *candidate);
    void (*record)(Pass *pass, const Candidate *candidate);
    void (*send)(Pass *pass, usec_t send_by_usec);
    /* Gives up a record of which nothing has been sent, if there is one. */
    void (*withdraw)(Pass *pass);
} Starter;

static const Starter starters[N_METHODS] = {
    [METHOD_EVICT] = {eviction_prepare, eviction_is_recording, eviction_record, eviction_send, eviction_withdraw},
    [METHOD_RECYCLE] = {recycle_prepare, recycle_is_recording, recycle_record, recycle_send, recycle_withdraw},
    [METHOD_RESTART] = {restart_prepare, restart_is_recording, restart_record, restart_send, restart_withdraw},
};

static bool is_on_its_way(const Candidate *candidate) {
    return candidate_goes_ahead(candidate) && candidate->stage == STAGE_READINGS;
}

/* A deletion that is tried again and again must not keep a restart from ever reaching a slow disk. */
static bool only_yields(const Pass *pass, const Decision *decision, const Candidate *candidate) {
    return candidate->result.status == CHECK_OUTRANKED && candidate->method > METHOD_EVICT && decision->winner &&
           decision->winner->method <= METHOD_EVICT && checks_find_block(pass, candidate, BLOCK_IS_BRAKE) == BLOCK_NONE;
}

static bool keeps_record(const Pass *pass, const Decision *decision, Method method) {
    FOREACH(candidate, decision->candidates, decision->n_candidates)
        if (candidate->method == method && starters[method].is_recording(pass, candidate) &&
            (is_on_its_way(candidate) || only_yields(pass, decision, candidate)))
            return true;
    return false;
}

static void start(Pass *pass, const Candidate *candidate) {
    const Starter *starter = &starters[candidate->method];
    usec_t until = starter->prepare(pass, candidate);

    if (until == 0)
        return;
    if (!starter->is_recording(pass, candidate))
        starter->record(pass, candidate);
    if (pass_is_recorded(pass))
        starter->send(pass, MIN(until, candidate->result.expiry_usec));
}

/* An eviction holds a place in the node's queue from when its turn has come until it is charged. */
static void act_on_winner(Pass *pass, const Candidate *winner) {
    bool evicts = winner->method == METHOD_EVICT;

    if (evicts && is_on_its_way(winner) && !winner->presumed && cause_has(winner->cause, CAUSE_IS_AUTOMATIC))
        join_delete_queue(pass, winner);
    if (winner->result.status != CHECK_PASSED)
        return;

    if (evicts && pass->history->eviction.state == EVICTION_SENDING)
        eviction_list(pass);
    else if (evicts && cause_has(winner->cause, CAUSE_ACTS_ON_GROUP) && !winner->is_agreed)
        incident_agree(pass, winner);
    else if (starters[winner->method].record)
        start(pass, winner);
    else
        incident_open(pass, winner);
}

void decision_carry_out(Pass *pass, const Decision *decision) {
    const Candidate *winner = decision->winner;

    limiter_leave_queue(pass->limiter, &pass->pod->ref);
    for (Method method = METHOD_EVICT; method < N_METHODS; method++)
        if (!keeps_record(pass, decision, method))
            starters[method].withdraw(pass);
    if ((!winner || winner->method != METHOD_EVICT || !is_on_its_way(winner)) && pass->history->member.voted_stamp == 0)
        eviction_leave_places(&pass->pod->ref, pass->limiter, pass->now);
    if (candidate_is_blocked(decision->deletion) && block_has(decision->deletion->result.block, BLOCK_IS_WAIT))
        pass->history->deletion.waited_for = decision->deletion->result.block;
    if (!decision->deletion) {
        eviction_forget_tries(pass);
        ordered_start_forget(pass->history);
    }

    /* Also for those that are blocked, since some blocks end only when they are asked about again. */
    FOREACH(candidate, decision->candidates, decision->n_candidates)
        if (candidate->is_due)
            checks_ask(pass, candidate);
    if (winner)
        act_on_winner(pass, winner);
    fresh_read_end_pass(pass);
}
