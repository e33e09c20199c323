/* Loads the eBPF probes, and reads what they see. */
#pragma once

#include "agent/kernel/oom.h"
#include "agent/kernel/witness.h"

struct btf;
typedef struct Tracer Tracer;

/* The handlers must outlive it. An error says why eBPF cannot be used here. */
int tracer_new(const KernelHandlers *handlers, Tracer **ret, Error *error);
void tracer_free(Tracer *tracer);
const Witness *tracer_witness(const Tracer *tracer);

/* For the kernel that these types describe: 1 if mark_victim gives the task, 0 if only its thread ID. */
int tracer_check_kernel(const struct btf *btf, Error *error);
