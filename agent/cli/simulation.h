/* Puts one pod through a failure on a made-up node. It plays the runtime and the kubelet; policy/ decides. */
#pragma once

#include "agent/config/config.h"
#include "policy/reconcile.h"

/* No limit counts further. */
#define FAULT_TIMES_MAX FAILURE_LIMIT_MAX

typedef struct InjectedFault {
    const char *container; /* NULL for the pod's first main container */
    bool exits;            /* else it survives an OOM kill */
    int32_t code;
    uint64_t signal;    /* or 0 */
    OomScope oom_scope; /* OOM_SCOPE_UNKNOWN for no OOM kill */
    uint64_t times;
} InjectedFault;

/* The daemon's report on the last time, and what would keep it from acting. It owns its strings. */
typedef struct SimulationResult {
    Action action;
    char *origin; /* NULL where there is nothing to decide */
    Block block;
    char *message;
    char *restart_origin; /* of a restart that goes ahead while the deletion waits or is blocked, or NULL */
} SimulationResult;

void simulation_result_done(SimulationResult *result);
/* The container that the fault is injected into, or NULL. */
const Container *injected_fault_container(const InjectedFault *fault, const Pod *pod);
/* It overwrites the pod's status. */
SimulationResult simulation_run(const Config *config, const Policy *policy, Pod *pod, const InjectedFault *fault);
