/* The kubelet's back-off rests on the runtime's records of dead containers. Without them it starts a container at its
 * next look at the pod. */
#include "policy/actions/backoff.h"

#define NUDGE_FIRST_USEC (500 * USEC_PER_MSEC)
#define NUDGE_MAX_USEC (8 * USEC_PER_SEC)
#define NUDGES_PER_DOUBLING 6

/* One at a time and oldest first: a record that outlived its successor would pass for the newest, with the kubelet
 * too, which would count restarts from it. */
void backoff_remove_record(Pass *pass, const Instance *instance) {
    FOREACH(step, pass->outcome->steps, pass->outcome->n_steps)
        if (step->kind == STEP_REMOVE && streq(runtime_view_find(pass->runtime, step->id)->name, instance->name))
            return;
    pass_step(pass, STEP_REMOVE, instance->id);
}

/* A kubelet that is backing off looks at the pod again when the pod changes. */
void backoff_nudge_kubelet(Pass *pass, Nudges *nudges) {
    pass_debug(pass, "Waiting for the kubelet to start the new containers.");
    if (pass->now >= nudges->next_usec) {
        pass->outcome->patch.sync = pass->now / USEC_PER_MSEC;
        nudges->next_usec =
            pass->now + usec_doubled(NUDGE_FIRST_USEC, nudges->n++ / NUDGES_PER_DOUBLING, NUDGE_MAX_USEC);
    }
    pass_wake_at(pass, nudges->next_usec);
}
