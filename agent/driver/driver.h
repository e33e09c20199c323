/* The loop around policy/ for one pod: it keeps the pod's policy and history, asks for the decisions, and sees the
 * steps through. It has no I/O and no clock, so the daemon and both simulations run this same code. */
#pragma once

#include "agent/driver/step-queue.h"
#include "policy/reconcile.h"

/* What differs between the daemon and a simulation. Each handler gets the userdata of the pod. */
typedef struct DriverHandlers {
    NodeFacts (*node_facts)(void *userdata);
    /* Has pod_driver_reconcile() called by then at the latest. */
    void (*wake_at)(void *userdata, usec_t when);
    /* Reports the outcome of a reconcile, and writes its patch. It may take the patch. */
    void (*reconciled)(void *userdata, Outcome *outcome);
    /* Reports any other outcome. */
    void (*report)(void *userdata, const Outcome *outcome);
    /* The history may have changed. */
    void (*save)(void *userdata);
    /* Freezes the pod unless a container runs or is starting, or thaws it. Returns whether it is frozen now. */
    bool (*freeze)(void *userdata, bool is_wanted);
    StepHandlers steps;
} DriverHandlers;

typedef struct PodDriver PodDriver;

/* What the pods of one node share. */
typedef struct NodeDriver {
    const DriverHandlers *handlers;
    DeleteLimiter *limiter; /* borrowed */
    LIST_HEAD(, PodDriver) pods;
} NodeDriver;

/* It must not move in memory between pod_driver_init() and pod_driver_done(). */
struct PodDriver {
    NodeDriver *node;
    void *userdata;
    LIST_ENTRY(PodDriver) link;

    PodRef ref;              /* of the last pod; the caller may fill it in before there is one */
    Pod *pod;                /* NULL while the API server does not show it */
    const RuntimeView *view; /* borrowed */
    const PodVitals *vitals; /* borrowed, or NULL */
    Policy policy;           /* valid while there is a pod */
    Shadow *shadow;          /* while a section with Shadow=yes matches the pod */
    History history;
    Intent deletion, restart; /* as of the last reconcile; their origins are valid until the policy is resolved again */

    StepQueue steps;
    bool is_frozen;
    usec_t confirmed_usec; /* when the last STEP_CONFIRM that succeeded began */
    uint64_t queued_revision, recorded_revision;
};

void pod_driver_init(PodDriver *driver, NodeDriver *node, const RuntimeView *view, void *userdata);
/* Cancels all steps, with no results. */
void pod_driver_done(PodDriver *driver);

/* Takes the pod; NULL says that the API server does not show it. pod_driver_resolve() must follow. */
void pod_driver_set_pod(PodDriver *driver, Pod *pod);
/* After the pod or the configuration has changed. Returns whether the pod is in another group now. */
bool pod_driver_resolve(PodDriver *driver, const PolicySection *sections, size_t n_sections);
void pod_driver_note_oom(PodDriver *driver, const char *container, const char *id, uint64_t count, Shortage shortage);
/* From what percentage of their limits the containers' memory must be in the view, or 0. */
uint64_t pod_driver_memory_threshold(const PodDriver *driver);

/* Both need a pod. The caller has forgotten the earlier wake-ups, since a reconcile asks anew for those it needs. */
Facts pod_driver_facts(const PodDriver *driver);
void pod_driver_reconcile(PodDriver *driver);
/* For a pod that cannot be judged for now. */
void pod_driver_thaw(PodDriver *driver);
/* The pod is known to be gone. This can be said more than once. */
void pod_driver_note_gone(PodDriver *driver);

/* Takes the history that is on disk. */
void pod_driver_load_history(PodDriver *driver, History *history);
/* The history is on its way to the disk. Returns whether it has a new revision, for which a step may wait. */
bool pod_driver_queue_revision(PodDriver *driver);
void pod_driver_note_recorded(PodDriver *driver, uint64_t revision);
