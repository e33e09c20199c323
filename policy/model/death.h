/* What the kernel has seen of a container's end. What it has not told is zero. */
#pragma once

#include "basic/base.h"

#define SIGNAL_MAX 64
#define PROCESS_NAME_SIZE 16
#define EXIT_CODE_OF_SIGNAL(signal) (128 + (signal))

typedef enum Killer {
    KILLER_NONE,
    KILLER_OOM,
    KILLER_RUNTIME, /* it had been asked to stop through CRI */
    KILLER_INIT,    /* the node's, which ends what is left at a shutdown */
    KILLER_PROCESS, /* any other outside the container */
    N_KILLERS,
} Killer;

/* Whose memory limit was hit. */
typedef enum OomScope {
    OOM_SCOPE_UNKNOWN,
    OOM_SCOPE_CONTAINER,
    OOM_SCOPE_POD,
    OOM_SCOPE_NODE,
    N_OOM_SCOPES,
} OomScope;

/* Of one run, in bytes. */
typedef struct MemoryUse {
    uint64_t peak, limit;
} MemoryUse;

/* The circumstances of an OOM kill. */
typedef struct Shortage {
    OomScope scope;
    MemoryUse memory;
} Shortage;

/* The end of a container's main process. */
typedef struct Death {
    usec_t usec;
    bool was_init; /* of a PID namespace, so no other container could signal it */
    int32_t code;
    uint64_t signal;
    char child[PROCESS_NAME_SIZE]; /* the process that died of the signal, if the main one has only passed that on */
    Killer killer;
    bool had_notice;  /* KILLER_RUNTIME has sent it a signal that can be caught */
    bool had_sigterm; /* and that was the usual one of a stop */
    char sender[40];  /* the name and PID of KILLER_INIT or KILLER_PROCESS */
    MemoryUse memory;
    uint64_t n_refused_forks, pids_limit;
} Death;

typedef struct SignalName {
    char text[24];
} SignalName;

extern const char *const killer_names[N_KILLERS];
extern const char *const oom_scope_names[N_OOM_SCOPES];
/* Whole sentences, with what to do; "" where the scope is unknown. */
extern const char *const oom_scope_advice[N_OOM_SCOPES];

/* By the name of a process: the kubelet, or a program that has it built in. */
bool program_is_kubelet(const char *name);
SignalName signal_name(uint64_t signal);
/* With or without SIG, in any case; 0 for no such signal. */
uint64_t signal_from_name(const char *name);
/* "a memory peak of 3 MiB (limit 32 MiB)", or NULL if the peak is unknown. The caller frees it. */
char *memory_use_describe(MemoryUse memory);
