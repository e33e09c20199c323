/* A pod as the API server describes it, and its containers as the runtime does. The structs own their strings. */
#pragma once

#include "policy/model/affinity.h"
#include "policy/model/death.h"
#include "policy/model/memory-sample.h"
#include "policy/model/resources.h"

#define ANNOTATION_PREFIX "podmend.io/"
#define ANNOTATION_RESTART ANNOTATION_PREFIX "restart"
#define ANNOTATION_RESTART_CONTAINERS ANNOTATION_PREFIX "restart-containers"
#define ANNOTATION_RESTARTED ANNOTATION_PREFIX "restarted"
#define ANNOTATION_RELEASE ANNOTATION_PREFIX "release"
#define ANNOTATION_RELEASED ANNOTATION_PREFIX "released"
#define ANNOTATION_GENERATION ANNOTATION_PREFIX "generation"
#define ANNOTATION_SYNC ANNOTATION_PREFIX "sync" /* changed only to make the kubelet look at the pod */
#define CONDITION_HEALTHY ANNOTATION_PREFIX "ContainerHealthy"
#define CONDITION_RECYCLED ANNOTATION_PREFIX "Recycled"
#define MESSAGE_OF_RECYCLE "Ended by a recycle." /* takes the place of a tenant's termination messages */
#define REASON_NOT_WATCHED "NotWatched"          /* of a condition that a daemon has left when it was stopped */
#define REASON_RESTARTING "Restarting" /* of a condition that keeps the pod out of its Services for a restart */

/* Of other systems' annotations, no more is kept than KeepAnnotations= and StartDeadlineFrom= can ask about. */
#define FOREIGN_VALUE_MAX ((size_t)63)
#define RUNTIME_NAME_MAX ((size_t)40)

typedef enum ContainerKind {
    CONTAINER_MAIN,
    CONTAINER_INIT,
    CONTAINER_SIDECAR,
} ContainerKind;

typedef enum RestartPolicy {
    RESTART_ALWAYS,
    RESTART_ON_FAILURE,
    RESTART_NEVER,
} RestartPolicy;

/* One of restartPolicyRules: these exit codes restart the container whatever its policy. */
typedef struct ExitRule {
    bool negated;
    bool restarts_all; /* its action is RestartAllContainers */
    int32_t *codes;
    size_t n_codes;
} ExitRule;

typedef enum HookKind {
    HOOK_NONE,
    HOOK_EXEC,
    HOOK_HTTP,
    HOOK_SLEEP,
} HookKind;

typedef struct Hook {
    HookKind kind;
    Strv command;
    usec_t sleep_usec;
    bool https;
    char *host, *path;
    uint16_t port; /* 0 where a named port does not exist */
    Labels headers;
} Hook;

typedef enum PullPolicy {
    PULL_NEVER,
    PULL_IF_NOT_PRESENT,
    PULL_ALWAYS,
} PullPolicy;

typedef struct Container {
    char *name;
    ContainerKind kind;
    RestartPolicy restart_policy; /* its own, or what the pod's means for its kind */
    ExitRule *rules;
    size_t n_rules;
    uint64_t image_hash;
    uint64_t size_hash; /* of the resources whose resizePolicy is RestartContainer; 0 without any */
    PullPolicy pull_policy;
    Hook pre_stop;
    bool has_post_start;
    bool has_startup_probe, has_liveness_probe, has_readiness_probe;
    bool has_pods_memory_limit; /* it sets none of its own, and the kubelet gives it that of the whole pod */

    /* From the pod's status, which trails the runtime. */
    char *id;
    char *exited_id; /* the last instance that is shown to have ended */
    char *waiting_reason;
    char *create_error;        /* the kubelet's or the runtime's words, where the next run could not be created */
    char *termination_message; /* of exited_id */
    uint64_t restart_count;
    bool running, started, ready;
    bool shows_own_text; /* a termination message that the container wrote, or the end of its log */
} Container;

typedef enum VolumeKind {
    VOLUME_READ_ONLY,       /* no container can write to it */
    VOLUME_EMPTY_DIR,       /* a folder on the kubelet's disk */
    VOLUME_EMPTY_DIR_MOUNT, /* a tmpfs or hugetlbfs of its own */
    VOLUME_HOST_READ_ONLY,  /* a read-only mount does not close a socket or a device */
    VOLUME_WRITABLE,
} VolumeKind;

typedef struct Volume {
    char *name;
    VolumeKind kind;
    bool is_local_data; /* it is lost, or left behind, with the pod; and the pod has not said that it may be */
    bool has_mode;      /* an emptyDir that sets its own */
    uint32_t mode;
} Volume;

/* Where the kubelet keeps them, in a pod's folder. */
#define EMPTY_DIRS "volumes/kubernetes.io~empty-dir"

static inline bool volume_is_empty_dir(const Volume *volume) {
    return volume->kind == VOLUME_EMPTY_DIR || volume->kind == VOLUME_EMPTY_DIR_MOUNT;
}

typedef enum Truth {
    TRUTH_ABSENT,
    TRUTH_FALSE,
    TRUTH_TRUE,
    TRUTH_UNKNOWN, /* only with REASON_NOT_WATCHED */
} Truth;

typedef struct Condition {
    Truth status;
    char *reason;
    bool is_gate; /* a readiness gate asks for it */
    uint64_t message_hash;
} Condition;

/* Enough to name a pod, and to tell its owner, after it is gone. */
typedef struct PodRef {
    char *namespace, *name, *uid;
    char *runtime_uid; /* differs from uid for the mirror of a static pod */
    char *owner_api_version, *owner_kind, *owner_name, *owner_uid;
    char *template_hash; /* the revision of its owner's template, or NULL */
    /* The owner's owners, as far as the pod's labels give them. */
    char *deployment, *revision, *revision_uid;
} PodRef;

typedef enum Phase {
    PHASE_PENDING,
    PHASE_RUNNING,
    PHASE_SUCCEEDED,
    PHASE_FAILED,
} Phase;

typedef enum Resize {
    RESIZE_NONE,
    RESIZE_PENDING, /* deferred or infeasible: the kubelet is not acting on it */
    RESIZE_IN_PROGRESS,
} Resize;

/* The condition ContainersReady, which is the kubelet's record of the time that podmend did not watch. */
typedef struct Readiness {
    bool ready;
    bool has_changed;  /* since the kubelet took the pod on */
    uint64_t stamp;    /* lastTransitionTime: good for noticing a change, nothing else */
    usec_t since_usec; /* the same on the timeline */
    usec_t age_usec;   /* at most this long after the kubelet took the pod on; 0 where that is not known */
} Readiness;

typedef enum PidNamespace {
    PID_NAMESPACE_CONTAINER,
    PID_NAMESPACE_POD,
    PID_NAMESPACE_NODE,
} PidNamespace;

typedef struct Pod {
    PodRef ref;
    uint64_t version, generation;
    usec_t created_usec;
    usec_t created_stamp; /* the same by the API server's clock, in whole seconds */
    Labels labels;
    Labels annotations; /* only ours */
    Labels foreign_annotations;
    bool has_more_annotations; /* than those that are kept */
    /* The request is known to have been part of the pod as it was created. */
    bool created_with_restart, created_with_release;
    bool mirror;
    bool skips_scheduler; /* it was created with its nodeName */
    bool has_generated_name;
    bool reads_generation; /* through the downward API */
    Resize resize;
    PidNamespace pid_namespace;

    Container *containers;
    size_t n_containers;
    Volume *volumes;
    size_t n_volumes;
    Affinity affinity;
    Toleration *tolerations; /* of NoExecute */
    size_t n_tolerations;
    Toleration *no_schedule_tolerations;
    size_t n_no_schedule_tolerations;
    Resources requests;
    usec_t grace_usec;
    usec_t start_budget_usec; /* how long its probes say that its containers may take to start, one after the other */
    char *subdomain;          /* for a StatefulSet's pod, the set's Service */
    int64_t fs_group;         /* -1 for none */
    Strv doubts;              /* its ways to change what a recycle cannot reach, as AcceptDoubts= names them */
    const char *final_doubt;  /* one that cannot be accepted, or NULL; static */

    Phase phase;
    bool terminating;
    bool started; /* the kubelet has taken it on */
    bool ending;  /* the kubelet is ending it; the phase changes only once all containers have stopped */
    bool all_restarting;
    char *end_reason, *end_message; /* the kubelet's, where it has given them */
    char *finalizers;               /* of a terminating pod, as a list for people; or NULL */
    Readiness readiness;
    char *ip;
    Condition ready, healthy, recycled;
    char *unmet_gate; /* the first readiness gate of another controller that is not True, or NULL */
} Pod;

typedef enum InstanceState {
    INSTANCE_CREATED,
    INSTANCE_RUNNING,
    INSTANCE_EXITED,
    INSTANCE_UNKNOWN,
} InstanceState;

/* One run of a container: a record in the runtime. */
typedef struct Instance {
    char *id, *sandbox_id, *name;
    uint64_t attempt;
    uint64_t created_at; /* the runtime's wall clock: good for ordering, nothing else */
    usec_t created_usec; /* the same date on podmend's timeline */
    bool before_boot;    /* it was created before the node's last boot */
    InstanceState state;

    /* Once it has been started. */
    usec_t started_usec;
    char *log_path;

    /* Once it has exited. */
    bool ran;
    bool start_cancelled; /* the kubelet hung up while the runtime was starting it */
    int32_t exit_code;
    usec_t exited_usec, run_usec;
    char *exit_reason;
    char *start_error; /* the runtime's words, if it has not run */

    /* From the kernel, which knows sooner than the runtime. */
    Death death;
    usec_t signalled_usec; /* the last time at which it may have had a signal from outside, or 0 */
    MemorySample memory;   /* zero unless RestartAtMemory= has it watched */
} Instance;

typedef struct RuntimeView {
    Instance *instances; /* oldest first */
    size_t n_instances;
    char *sandbox_id; /* the ready sandbox, or NULL */
} RuntimeView;

void pod_ref_done(PodRef *ref);
void pod_ref_copy(PodRef *to, const PodRef *from);
void pod_free(Pod *pod);
DEFINE_CLEANUP(Pod *, pod_free)

const Container *pod_container(const Pod *pod, const char *name);
/* Ours or another system's; else NULL. */
const char *pod_annotation(const Pod *pod, const char *key);
bool pod_phase_is_final(const Pod *pod);
/* No main container is always restarted. */
bool pod_can_finish(const Pod *pod);
bool pod_was_ended_by_kubelet(const Pod *pod);
/* Its spec, or the kind of its owner, allows a replacement no other node. */
bool pod_is_bound_to_node(const Pod *pod);
/* The number at the end of the name of a StatefulSet's pod; -1 for any other pod. */
int64_t pod_ordinal(const Pod *pod);

/* Whether the kubelet may stop it for failing a probe or its postStart hook. */
bool container_can_be_failed(const Container *container);
/* Its preStop hook can make it exit before any signal is sent. */
bool container_has_active_hook(const Container *container);
bool container_restarts_after(const Container *container, int32_t exit_code);
/* Whether that exit, or any exit, makes the kubelet restart all of the pod's containers. */
bool container_restarts_all_after(const Container *container, int32_t exit_code);
bool container_can_restart_all(const Container *container);
/* The status says that the kubelet has yet to create the container, and names no obstacle. */
bool container_is_being_created(const Container *container);

void instance_done(Instance *instance);
void runtime_view_done(RuntimeView *view);
const Instance *runtime_view_find(const RuntimeView *view, const char *id);
const Instance *runtime_view_newest(const RuntimeView *view, const char *name);
bool runtime_view_has_running(const RuntimeView *view);
bool runtime_view_is_live(const RuntimeView *view);
