#include "policy/model/death.h"

#include <signal.h>
#include <stdio.h>

#include "basic/size.h"

const char *const killer_names[N_KILLERS] = {
    [KILLER_NONE] = "none", [KILLER_OOM] = "oom",         [KILLER_RUNTIME] = "runtime",
    [KILLER_INIT] = "init", [KILLER_PROCESS] = "process",
};

const char *const oom_scope_names[N_OOM_SCOPES] = {
    [OOM_SCOPE_UNKNOWN] = "unknown",
    [OOM_SCOPE_CONTAINER] = "container",
    [OOM_SCOPE_POD] = "pod",
    [OOM_SCOPE_NODE] = "node",
};

const char *const oom_scope_advice[N_OOM_SCOPES] = {
    [OOM_SCOPE_UNKNOWN] = "",
    [OOM_SCOPE_CONTAINER] = "The container reached its own memory limit: raise resources.limits.memory, or make it use "
                            "less.",
    [OOM_SCOPE_POD] = "The pod as a whole reached its memory limit, which also counts its other containers and its "
                      "volumes in memory: raise the pod's limit, or use less in those.",
    [OOM_SCOPE_NODE] = "The node, or its share for pods, ran out of memory, so a higher limit would not help: set "
                       "resources.requests.memory to what the pods really use.",
};

#define NAMED(signal) [signal] = #signal

bool program_is_kubelet(const char *name) {
    return startswith(name, "kubelet") || startswith(name, "kubelite") || startswith(name, "k3s");
}

SignalName signal_name(uint64_t signal) {
    static const char *const names[] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),    NAMED(SIGTRAP),   NAMED(SIGABRT),
        NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),   NAMED(SIGSEGV),   NAMED(SIGUSR2),
        NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM), NAMED(SIGSTKFLT), NAMED(SIGXCPU),   NAMED(SIGXFSZ),
        NAMED(SIGPROF), NAMED(SIGIO),   NAMED(SIGPWR),  NAMED(SIGSYS),    NAMED(SIGVTALRM),
    };
    SignalName name;

    if (signal < ELEMENTSOF(names) && names[signal])
        (void)snprintf(name.text, sizeof name.text, "%s", names[signal]);
    else
        (void)snprintf(name.text, sizeof name.text, "SIG%" PRIu64, signal);
    return name;
}

uint64_t signal_from_name(const char *name) {
    for (uint64_t signal = 1; signal <= SIGNAL_MAX; signal++) {
        SignalName known = signal_name(signal);
        const char *bare = known.text + strlen("SIG");

        /* A bare number would be taken for an exit code. */
        if (strcasecmp(name, known.text) == 0 || (*bare > '9' && strcasecmp(name, bare) == 0))
            return signal;
    }
    return 0;
}

char *memory_use_describe(MemoryUse memory) {
    if (memory.peak == 0)
        return NULL;
    if (memory.limit == 0)
        return xasprintf("a memory peak of %s (no limit)", FORMAT_SIZE(memory.peak));
    return xasprintf("a memory peak of %s (limit %s)", FORMAT_SIZE(memory.peak), FORMAT_SIZE(memory.limit));
}
