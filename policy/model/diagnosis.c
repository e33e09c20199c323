#include "policy/model/diagnosis.h"

const char *const diagnosis_names[N_DIAGNOSES + 1] = {
    [DIAGNOSIS_NONE] = "None",
    [DIAGNOSIS_PROBE_FAILED] = "ProbeFailed",
    [DIAGNOSIS_CPU_THROTTLED] = "CPUThrottled",
    [DIAGNOSIS_BLOCKED_ON_IO] = "BlockedOnIO",
    [DIAGNOSIS_MEMORY_LEAK] = "MemoryLeak",
    [DIAGNOSIS_MEMORY_SPIKE] = "MemorySpike",
    [DIAGNOSIS_MEMORY_TOO_SMALL] = "MemoryTooSmall",
    [DIAGNOSIS_MEMORY_VOLUME] = "MemoryVolume",
    [DIAGNOSIS_PID_LIMIT] = "PidLimit",
    [DIAGNOSIS_START_ERROR] = "StartError",
    [DIAGNOSIS_STOPPED_BY_OTHER] = "StoppedByOther",
};

const char *const diagnosis_remedies[N_DIAGNOSES] = {
    [DIAGNOSIS_NONE] = "",
    [DIAGNOSIS_PROBE_FAILED] = "Fix what the probe checks or, if the container is only slow, raise the probe's "
                               "timeoutSeconds or failureThreshold.",
    [DIAGNOSIS_CPU_THROTTLED] = "Raise or remove resources.limits.cpu, or give the probe more time.",
    [DIAGNOSIS_BLOCKED_ON_IO] = "Look for a slow or hung volume among those that it mounts.",
    [DIAGNOSIS_MEMORY_LEAK] = "Find what grows, or cap it: a higher resources.limits.memory only delays the next kill.",
    [DIAGNOSIS_MEMORY_SPIKE] = "Bound the request or task that takes so much at once, or raise resources.limits.memory "
                               "to fit it.",
    [DIAGNOSIS_MEMORY_TOO_SMALL] = "Raise resources.limits.memory, or make it load less at its start.",
    [DIAGNOSIS_MEMORY_VOLUME] = "Files in a tmpfs count as memory and outlast a restart: remove them, keep them in a "
                                "volume on disk, or raise resources.limits.memory.",
    [DIAGNOSIS_PID_LIMIT] = "Make it start fewer processes and threads, and wait for those that have ended.",
    [DIAGNOSIS_START_ERROR] = "Fix what that message names, in the pod's spec, its image or its namespace.",
    [DIAGNOSIS_STOPPED_BY_OTHER] = "If nobody meant to, ask the cluster's operator what restarts containers here.",
};
