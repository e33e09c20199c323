#include "agent/kube/decode-doubts.h"

#include <ctype.h>

#define DOUBTS_MAX 64
#define DOUBT_NAME_MAX 253

/* The runtimes' defaults, then those whose effects end with the pod's processes and namespaces. */
static const char *const harmless_capabilities[] = {
    "AUDIT_WRITE",      "CHOWN",     "DAC_OVERRIDE", "FOWNER",    "FSETID",        "KILL",     "MKNOD",
    "NET_BIND_SERVICE", "NET_RAW",   "SETFCAP",      "SETGID",    "SETPCAP",       "SETUID",   "SYS_CHROOT",
    "IPC_LOCK",         "IPC_OWNER", "LEASE",        "NET_ADMIN", "NET_BROADCAST", "SYS_NICE", "SYS_PTRACE",
};

static void add_doubt(Pod *pod, const char *name) {
    if (strv_contains(&pod->doubts, name))
        return;
    if (pod->doubts.n == DOUBTS_MAX || strlen(name) > DOUBT_NAME_MAX)
        pod->final_doubt = "too many capabilities and devices to check";
    else
        strv_push(&pod->doubts, name);
}

/* Runtimes take the name in any case, and some with its prefix. */
static void decode_capability(const char *text, Pod *pod) {
    _cleanup_free_ char *upper = xstrdup(text);

    for (char *c = upper; *c; c++)
        *c = (char)toupper((unsigned char)*c);

    const char *name = string_or(startswith(upper, "CAP_"), upper);
    if (string_index(harmless_capabilities, ELEMENTSOF(harmless_capabilities), name) < 0)
        add_doubt(pod, name);
}

static void decode_containers(const cJSON *containers, Pod *pod) {
    JSON_FOREACH(container, containers) {
        if (json_true(container, "securityContext.privileged"))
            add_doubt(pod, "privileged");
        JSON_FOREACH(capability, json_get(container, "securityContext.capabilities.add"))
            if (!isempty(json_string(capability, "")))
                decode_capability(capability->valuestring, pod);
        /* A device is an extended resource, which has a domain in its name and always a limit. */
        JSON_FOREACH(limit, json_get(container, "resources.limits"))
            if (limit->string && strchr(limit->string, '/') && !streq(json_string(limit, ""), "0"))
                add_doubt(pod, limit->string);
    }
}

void volume_decode_doubts(const cJSON *volume, Pod *pod) {
    JSON_FOREACH(source, json_get(volume, "projected.sources"))
        if (json_get(source, "serviceAccountToken"))
            add_doubt(pod, "serviceAccountToken");
}

void pod_decode_doubts(const cJSON *spec, Pod *pod) {
    static const char *const host_namespaces[] = {"hostNetwork", "hostPID", "hostIPC"};

    FOREACH(field, host_namespaces, ELEMENTSOF(host_namespaces))
        if (json_true(spec, *field))
            add_doubt(pod, *field);
    decode_containers(json_get(spec, "initContainers"), pod);
    decode_containers(json_get(spec, "containers"), pod);
    if (json_first(json_get(spec, "resourceClaims")))
        add_doubt(pod, "resourceClaims");
    /* The kubelet would make no new sandbox, whatever the containers' own policies say. */
    if (!streq(string_or(json_string(spec, "restartPolicy"), "Always"), "Always"))
        pod->final_doubt = "a restartPolicy other than Always";
    if (json_first(json_get(spec, "ephemeralContainers")))
        pod->final_doubt = "an ephemeral container";
}
