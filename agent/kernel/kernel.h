/* What the kernel knows of containers: OOM kills, exits and signals from eBPF, or else only OOM kills, from the
 * cgroups' counters. PODMEND_OOM_SOURCE=cgroup forces the latter. */
#pragma once

#include "agent/kernel/oom.h"

typedef struct Kernel Kernel;

/* Never fails: it falls back. */
Kernel *kernel_new(const KernelHandlers *handlers);
void kernel_free(Kernel *kernel);
/* NULL while eBPF is in use; else why it is not. */
const char *kernel_fallback_reason(const Kernel *kernel);

/* Fills in what eBPF has seen of each instance's end. */
void kernel_annotate(const Kernel *kernel, RuntimeView *view, PidNamespace namespace);

/* For the counters; with eBPF these do nothing. Both may call killed() before they return.
 * The first is called with each new view of a pod, before it is judged, and with an empty one when the pod is gone.
 * What is counted in a view that is a baseline happened before the agent was there. */
void kernel_pod_changed(Kernel *kernel, const char *runtime_uid, const RuntimeView *view, bool baseline);
/* The container's process has just ended, and its cgroup is about to go. */
void kernel_container_exiting(Kernel *kernel, const char *id);
