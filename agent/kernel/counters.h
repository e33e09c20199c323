/* OOM kills from the memory cgroups' counters, for kernels where eBPF cannot be used. */
#pragma once

#include "agent/kernel/oom.h"

typedef struct Counters Counters;

/* The handlers and the path of the memory hierarchy must outlive it. */
Counters *counters_new(const KernelHandlers *handlers, const char *root, bool v2);
void counters_free(Counters *counters);

/* As their namesakes in kernel.h. */
void counters_pod_changed(Counters *counters, const char *runtime_uid, const RuntimeView *view, bool baseline);
void counters_container_exiting(Counters *counters, const char *id);
