#include "policy/model/event.h"

bool event_is_action(Event event) {
    return event == EVENT_DELETED || event == EVENT_RESTARTED || event == EVENT_RECYCLED;
}

const char *const event_names[N_EVENTS] = {
    [EVENT_CONTAINER_FAILED] = "ContainerFailed",
    [EVENT_CONTAINER_STOPPED] = "ContainerStopped",
    [EVENT_EXIT_IGNORED] = "ExitIgnored",
    [EVENT_SANDBOX_LOST] = "SandboxLost",
    [EVENT_OOM_KILLED] = "OOMKilled",
    [EVENT_RECOVERED] = "Recovered",
    [EVENT_RESTARTED] = "Restarted",
    [EVENT_DELETED] = "Deleted",
    [EVENT_DELETION_STUCK] = "DeletionStuck",
    [EVENT_ACTION_BLOCKED] = "ActionBlocked",
    [EVENT_ACTION_FAILED] = "ActionFailed",
    [EVENT_ACTION_CANCELLED] = "ActionCancelled",
    [EVENT_GROUP_INCIDENT] = "GroupIncident",
    [EVENT_SHADOW_DIFFERS] = "ShadowDiffers",
    [EVENT_START_DEADLINE_EXCEEDED] = "StartDeadlineExceeded",
    [EVENT_UNREADY_DEADLINE_EXCEEDED] = "UnreadyDeadlineExceeded",
    [EVENT_READINESS_GATE_UNMET] = "ReadinessGateUnmet",
    [EVENT_RECYCLED] = "Recycled",
    [EVENT_AFFINITY_DRIFT] = "AffinityDrift",
    [EVENT_AFFINITY_RESTORED] = "AffinityRestored",
    [EVENT_POD_AT_RISK] = "PodAtRisk",
    [EVENT_LABELS_HELD] = "LabelsHeld",
    [EVENT_LABELS_RELEASED] = "LabelsReleased",
    [EVENT_HOLD_FAILED] = "HoldFailed",
    [EVENT_PODS_FAIL_HERE] = "PodsFailHere",
    [EVENT_INVALID_POLICY] = "InvalidPolicy",
    [EVENT_DEGRADED] = "Degraded",
    [EVENT_RESTORED] = "Restored",
    [EVENT_STARTED] = "Started",
    [EVENT_RELOADED] = "Reloaded",
    [EVENT_RELOAD_FAILED] = "ReloadFailed",
    [EVENT_CONFIG_WARNING] = "ConfigWarning",
    [EVENT_PAUSED] = "Paused",
    [EVENT_RESUMED] = "Resumed",
};
