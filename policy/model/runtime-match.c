#include "policy/model/runtime-match.h"

RuntimeMatch runtime_match_pod(const Pod *pod, const RuntimeView *view) {
    bool shows_running = false;

    FOREACH(container, pod->containers, pod->n_containers) {
        const Instance *newest = runtime_view_newest(view, container->name);

        if (!container->id)
            continue;
        /* The status trails the runtime, which may have only a later run. */
        if (runtime_view_find(view, container->id) || (newest && newest->attempt > container->restart_count))
            return RUNTIME_MATCH_YES;
        shows_running |= container->running;
    }

    /* The kubelet removes the records of these before it updates their status. */
    bool loses_records = pod->terminating || pod->ending || pod->all_restarting || pod_phase_is_final(pod);
    return shows_running && !loses_records ? RUNTIME_MATCH_NO : RUNTIME_MATCH_UNKNOWN;
}
