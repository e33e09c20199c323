/* OOM kills. They are the kernel's word, so they do not wait for the kubelet's. */
#include "policy/observe/oom.h"

void history_note_oom(History *history, const char *name, const char *id, uint64_t count, Shortage shortage,
                      usec_t now) {
    LastOom *oom = &history_ensure_container(history, name)->oom;

    if (!oom->is_new) {
        string_set(&oom->judged_id, oom->id);
        oom->judged_scope = oom->shortage.scope;
        oom->judged_diagnosis = oom->diagnosis.kind;
        oom->new_since_usec = now;
    }
    string_set(&oom->id, id);
    oom->usec = now;
    oom->shortage = shortage;
    diagnosis_done(&oom->diagnosis);
    oom->is_new = oom->awaits_diagnosis = true;
    oom->notification = NOTIFICATION_NONE;
    history->ooms.n += count;
}

/* Where it matters to the rules, a kill waits until it is known whether the container survives it. */
bool oom_is_ready(const Pass *pass, const ContainerHistory *past) {
    return past->oom.is_new && (pass->now >= past->oom.new_since_usec + OOM_SURVIVAL_USEC ||
                                !rule_for_oom_may_change(pass->policy, pass->history, past));
}

bool ooms_await_judgement(const History *history) {
    FOREACH(past, history->containers, history->n_containers)
        if (past->oom.is_new)
            return true;
    return false;
}

static bool oom_is_ignored(const Pass *pass, const ContainerHistory *past) {
    return rule_lookup_oom(pass->policy, pass->history, past).action == RULE_IGNORE;
}

void ooms_observe(Pass *pass) {
    History *history = pass->history;
    Ooms *ooms = &history->ooms;

    FOREACH(past, history->containers, history->n_containers) {
        if (past->oom.is_new)
            pass_wake_at(pass, past->oom.new_since_usec + OOM_SURVIVAL_USEC);
        if (!oom_is_ready(pass, past))
            continue;
        past->oom.is_new = false;
        if (!pod_container(pass->pod, past->name) || pass->pod->terminating || history->deletion.accepted ||
            oom_is_ignored(pass, past))
            continue;

        pass->new_trouble = true;
        ooms->last_usec = MAX(ooms->last_usec, past->oom.usec);
        if (ooms->since_usec == 0)
            ooms->since_usec = pass->now;
        if (past->oom.counted_usec == 0)
            past->oom.counted_usec = pass->now;
    }
}

static void uncount_ooms(History *history) {
    history->ooms.since_usec = history->ooms.last_usec = 0;
    FOREACH(past, history->containers, history->n_containers)
        past->oom.counted_usec = 0;
}

void ooms_settle(History *history, usec_t before_usec) {
    if (history->ooms.last_usec <= before_usec)
        uncount_ooms(history);
}

void ooms_forgive(History *history) {
    uncount_ooms(history);
    history->ooms.n = 0;
    FOREACH(past, history->containers, history->n_containers) {
        past->oom.is_new = past->oom.awaits_diagnosis = false;
        diagnosis_done(&past->oom.diagnosis);
    }
}
