/* The agent's writes to a pod's status: one at a time, through the queue. */
#include "test/sim/sim.h"

#define RETRY_USEC SECONDS(1)

void patch_done(StatusPatch *patch) {
    Outcome outcome = {.patch = *patch};

    outcome_done(&outcome);
    *patch = (StatusPatch){0};
}

void patch_send(Slot *slot, StatusPatch *patch) {
    SimEntry *entry = slot->entry;

    if (status_patch_is_empty(patch) || entry->patch_usec != 0)
        return;
    entry->patch = *patch;
    entry->patch_version = entry->driver.pod->version;
    entry->patch_usec = after_latency();
    *patch = (StatusPatch){0};
    sim.busy_usec = sim.now;
    /* An answer is in the queue for a moment only, so that moment gets more than its share of deletions. */
    if (entry->patch.released && !sim.calm && entry_truth(slot) && one_in(16))
        cluster_terminate(slot->pod);
}

static void apply_condition(Condition *condition, const ConditionPatch *patch) {
    if (patch->status == TRUTH_ABSENT)
        return;
    condition->status = patch->status;
    condition->reason = (char *)patch->reason;
}

static void apply_patch(SimPod *pod, const StatusPatch *patch) {
    ApiPod *api = &pod->api;

    trace(pod->uid, "v%" PRIu64 " patched: healthy=%s recycled=%s restarted=%s released=%s", api->version + 1,
          string_or(patch->healthy.reason, ""), string_or(patch->recycled.reason, ""), string_or(patch->restarted, ""),
          string_or(patch->released, ""));
    check_patch(pod, patch);
    require(patch->ready.status != TRUTH_TRUE || api->status.ready, pod, "the agent never calls an unready pod Ready");
    if (patch->ready.status != TRUTH_ABSENT)
        api->marked_unready = patch->ready.status == TRUTH_FALSE;
    if (api->marked_unready)
        pod->witness.out_of_service_usec = sim.now;
    apply_condition(&api->healthy, &patch->healthy);
    apply_condition(&api->recycled, &patch->recycled);
    if (patch->restarted)
        name_format(api->restarted, "%s", patch->restarted);
    if (patch->released || patch->remove_released)
        name_format(api->released, "%s", string_or(patch->released, ""));
    if (patch->sync != 0 || patch->remove_sync)
        api->has_sync = !patch->remove_sync;
    api_commit(pod);
}

/* The reply holds the pod as it is now. */
void patch_tick(Slot *slot) {
    SimEntry *entry = slot->entry;

    if (entry->patch_usec == 0 || entry->patch_usec > sim.now || fault(FAULT_API_STALLED))
        return;

    SimPod *pod = entry_truth(slot);
    if (pod && !fault(FAULT_API_DOWN) && !goes_wrong() &&
        (!status_patch_needs_version(&entry->patch) || entry->patch_version == pod->api.version)) {
        apply_patch(pod, &entry->patch);
        if (!goes_wrong())
            entry_set_pod(slot, view_pod(pod, pod->api.version));
        if (entry->patch.released || entry->patch.restarted)
            maybe_die();
    }
    patch_done(&entry->patch);
    entry->patch_usec = 0;
    entry_wake_at(entry, sim.now + RETRY_USEC);
}
