/* OOM kills from the kernel's mark_victim tracepoint. */
#pragma once

#include "agent/kernel/oom.h"

struct btf;
typedef struct Tracer Tracer;

/* The handlers must outlive it. An error says why eBPF cannot be used here. */
int tracer_new(const OomHandlers *handlers, Tracer **ret, Error *error);
void tracer_free(Tracer *tracer);

/* Whether the kernel that these types describe has the tracepoint in the form that the program reads. */
int tracer_check_kernel(const struct btf *btf, Error *error);
