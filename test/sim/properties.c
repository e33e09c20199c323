#include "test/sim/properties.h"

struct Properties {
    Snapshot before;
    Twins *twins;
};

static void clone_charges(DeleteLimiter *to, const DeleteLimiter *from) {
    FOREACH(charge, from->charges, from->n_charges) {
        Charge *copy = APPEND(to->charges, to->n_charges);

        *copy = *charge;
        copy->pod_uid = xstrdup(charge->pod_uid);
        copy->owner_uid = xstrdup(charge->owner_uid);
    }
}

void limiter_clone(DeleteLimiter *to, const DeleteLimiter *from) {
    *to = (DeleteLimiter){
        .lost_usec = from->lost_usec, .revision = from->revision, .restarting = labels_copy(&from->restarting)};
    clone_charges(to, from);
    if (from->dry_runs)
        clone_charges(to->dry_runs = NEW(DeleteLimiter), from->dry_runs);
    FOREACH(item, from->replacements.items, from->replacements.n)
        *APPEND(to->replacements.items, to->replacements.n) = *item;
    FOREACH(item, to->replacements.items, to->replacements.n) {
        item->owner_uid = xstrdup(item->owner_uid);
        item->template_hash = xstrdup(item->template_hash);
        item->namespace = xstrdup(item->namespace);
        item->workload = xstrdup(item->workload);
    }
    FOREACH(waiter, from->waiters, from->n_waiters)
        *APPEND(to->waiters, to->n_waiters) = (Waiter){xstrdup(waiter->pod_uid), waiter->since_usec};
}

bool snapshot_has_new_kill(const Snapshot *snapshot) {
    FOREACH(past, snapshot->history.containers, snapshot->history.n_containers)
        if (past->oom.is_new)
            return true;
    return false;
}

static void trace_intent(const char *uid, const char *whose, const char *action, const Intent *intent) {
    if (intent->cause != CAUSE_NONE)
        trace(uid, "%s: wants a %s for %s in %" PRIu64 " ms, blocked by %s", whose, action, causes[intent->cause].name,
              usec_sub(intent->due_usec, sim.now) / USEC_PER_MSEC,
              intent->block != BLOCK_NONE ? blocks[intent->block].name : "nothing");
}

void trace_outcome(const char *uid, const char *whose, const Outcome *outcome) {
    trace_intent(uid, whose, "deletion", &outcome->deletion);
    trace_intent(uid, whose, "restart", &outcome->restart);
    FOREACH(notice, outcome->notices, outcome->n_notices)
        trace(uid, "%s: > %s: %s", whose, event_names[notice->event], notice->message);
    FOREACH(step, outcome->steps, outcome->n_steps)
        trace(uid, "%s: lists %s %s", whose, step_names[step->kind], string_or(step->id, ""));
    trace(uid, "%s: patches healthy=%s recycled=%s, and wakes in %" PRIu64 " ms", whose,
          string_or(outcome->patch.healthy.reason, ""), string_or(outcome->patch.recycled.reason, ""),
          usec_sub(outcome->wake_usec, sim.now) / USEC_PER_MSEC);
}

void properties_open(SimEntry *entry) {
    if (!checks_properties)
        return;
    entry->properties = NEW(Properties);
    entry->properties->twins = twins_new();
}

void properties_close(SimEntry *entry) {
    if (entry->properties)
        twins_free(entry->properties->twins);
    free(entry->properties);
}

void properties_note_oom(const Slot *slot, const Box *box, const Run *run) {
    if (slot->entry->properties)
        twins_note_oom(slot->entry->properties->twins, box->spec->name, run->id, (Shortage){.scope = run->oom_scope});
}

void properties_note_result(const Slot *slot, const Step *step, StepResult result, const char *message) {
    if (slot->entry->properties)
        twins_step_finished(slot->entry->properties->twins, slot, step, result, message);
}

void properties_before_reconcile(const Slot *slot) {
    const PodDriver *driver = &slot->entry->driver;
    Properties *properties = slot->entry->properties;

    if (!properties)
        return;
    properties->before.facts = pod_driver_facts(driver);
    properties->before.history = history_copy(&driver->history);
    limiter_clone(&properties->before.limiter, &sim.agent.limiter);
}

void properties_after_reconcile(const Slot *slot, const Outcome *outcome) {
    Properties *properties = slot->entry->properties;

    if (!properties)
        return;
    tally.properties[PROPERTY_EQUAL_SHADOW] += slot->entry->driver.shadow && outcome->n_steps > 0;
    FOREACH(notice, outcome->notices, outcome->n_notices)
        if (notice->shadow) {
            trace_outcome(slot->entry->uid, "live", outcome);
            require(false, slot->pod, property_names[PROPERTY_EQUAL_SHADOW]);
        }
    twins_compare(properties->twins, slot, &properties->before, outcome);
    check_further_causes(slot, &properties->before, outcome);
    history_done(&properties->before.history);
    limiter_done(&properties->before.limiter);
}
