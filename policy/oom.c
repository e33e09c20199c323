/* OOM kills. They are the kernel's word, so they do not wait for the kubelet's. */
#include "policy/pass.h"

void history_note_oom(History *history, const char *name, const char *id, uint64_t count, Shortage shortage,
                      usec_t now) {
    LastOom *oom = &history_ensure_container(history, name)->oom;

    string_set(&oom->id, id);
    oom->usec = now;
    oom->shortage = shortage;
    oom->is_new = true;
    history->ooms.n += count;
}

void ooms_observe(Pass *pass) {
    History *history = pass->history;
    Ooms *ooms = &history->ooms;

    FOREACH(past, history->containers, history->n_containers) {
        if (!past->oom.is_new)
            continue;
        past->oom.is_new = false;
        if (!pod_container(pass->pod, past->name) || pass->pod->terminating || history->deletion.accepted)
            continue;

        pass->new_trouble = true;
        ooms->last_usec = MAX(ooms->last_usec, past->oom.usec);
        if (ooms->since_usec == 0)
            ooms->since_usec = pass->now;
    }
}

void ooms_settle(History *history, usec_t before_usec) {
    if (history->ooms.last_usec <= before_usec)
        history->ooms.since_usec = history->ooms.last_usec = 0;
}

void ooms_forgive(History *history) {
    history->ooms = (Ooms){0};
}
