/* Properties that need no model of the answer: a pod is also judged under a policy that is changed in a way that must
 * not matter, or may only take actions away. Only the live outcome is carried out, so all of them see one world, and
 * no random number depends on what they do. */
#pragma once

#include "test/sim/sim.h"

/* The state of the pod and of its node just before a reconcile. */
typedef struct Snapshot {
    Facts facts;
    History history;
    DeleteLimiter limiter;
} Snapshot;

/* properties.c */
void limiter_clone(DeleteLimiter *to, const DeleteLimiter *from);
/* The manual lets a policy wait 2 s to see whether the container survives it. */
bool snapshot_has_new_kill(const Snapshot *snapshot);
void trace_outcome(const char *uid, const char *whose, const Outcome *outcome);

/* twins.c: policies that must do just what the live one does, each with a history of its own. */
typedef struct Twins Twins;

Twins *twins_new(void);
void twins_free(Twins *twins);
void twins_note_oom(Twins *twins, const char *container, const char *id, Shortage shortage);
void twins_step_finished(Twins *twins, const Slot *slot, const Step *step, StepResult result, const char *message);
void twins_compare(Twins *twins, const Slot *slot, const Snapshot *before, const Outcome *live);

/* further-causes.c */
void check_further_causes(const Slot *slot, const Snapshot *before, const Outcome *outcome);
