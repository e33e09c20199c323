/* One pod on one node, for tests of the rules in policy/. It begins as a ReplicaSet's pod with one container, "app",
 * that has not started. Instances are named after their container and attempt: "app-0". */
#pragma once

#include <check.h>

#include "policy/reconcile.h"

#define SECONDS(n) ((usec_t)(n)*USEC_PER_SEC)
#define SCENE_CONTAINERS_MAX 8
#define SCENE_SECTIONS_MAX 8

typedef struct Scene {
    Pod *pod;
    RuntimeView runtime;
    PolicySection sections[SCENE_SECTIONS_MAX]; /* a [Policy], and then the rules */
    size_t n_sections;
    Policy policy;
    Shadow *shadow; /* while a section with Shadow=yes matches */
    Labels node_labels;
    Strv protected_namespaces;
    Facts facts;
    uint64_t wall; /* dates new instances */
    uint64_t n_runs[SCENE_CONTAINERS_MAX];
    History history;
    DeleteLimiter limiter;
    Outcome outcome;         /* of the last pass */
    unsigned said[N_EVENTS]; /* over all passes */
    char last_said[N_EVENTS][512];
    unsigned n_shadow_notices;
    bool answers_start_checks; /* the test does; otherwise they have all just passed */
    bool answers_device_checks;
} Scene;

extern Scene scene;

/* Each test of this case gets a new scene. */
TCase *scene_case(void);

/* Adds words such as "Recovery=Delete DeleteDelaySec=5s" to a section. Their origin is the word itself. */
void section_assign(PolicySection *section, const char *words);
void configure(const char *words);
/* Adds a [Rule] from words such as "ExitCodes=0 ExitCodes=75 Action=Ignore", which are its origin too. */
PolicySection *add_rule(const char *words);
void annotate(const char *key, const char *value);
Container *add_container(const char *name, ContainerKind kind, RestartPolicy restart_policy);
Container *container_named(const char *name);

/* These change the runtime and the pod's status together. */
void start(const char *name);
void finish(const char *name, int32_t exit_code);
void remove_record(const char *id);
/* These change only the runtime, and show_status() then brings the status up to date. */
void start_unshown(const char *name);
void finish_unshown(const char *name, int32_t exit_code);
void show_status(void);
/* The status says that the kubelet is backing off from the container. */
void back_off(const char *name);
/* The kernel kills a process in the container's newest run. */
void note_oom_kill(const char *name, OomScope scope);
/* The container's newest run holds this share of its limit. */
void set_memory(const char *name, uint64_t percent);
/* With a trend that calls for a restart: from the threshold in an old first run, and from 91% in any after 10 s. */
void set_leaking(const char *name, uint64_t percent);
/* The kubelet notes a change of ContainersReady, now. */
void date_readiness(bool ready);

/* One pass. */
void look(void);
/* Passes with fresh evidence and the history on disk, until no more of either is asked for. */
void decide(void);
/* Lets time go by, and decides at each wake-up that was asked for. */
void elapse(usec_t span);
/* The last pass's step of that kind, or NULL. */
const Step *wanted(StepKind kind);
/* Finishes the step, which must be wanted, and decides. */
void complete(StepKind kind, StepResult result);
uint64_t n_failures(void);
/* The last pass's first notice of that kind, which must be there. */
const Notice *notice_of(Event event);
/* Keeps only what the ledger keeps. */
void restart_agent(void);
