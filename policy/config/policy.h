/* The policy of one pod: the sections that match it, in order, and then its allowed annotations. */
#pragma once

#include "policy/config/rule.h"
#include "policy/model/pod.h"

#define DELETE_LIMIT_MAX 1000
#define SHARED_SPAN_MAX_USEC (7 * USEC_PER_DAY)
#define FAILURE_LIMIT_MAX 100
#define KEEP_LOG_LINES_MAX 10000
#define EVENT_LOG_LINES_MAX 50
#define REPLACE_LIMIT_MAX 1000
#define START_DEADLINE_FACTOR_MAX 1000
#define TOKEN_MAX 253

typedef enum Recovery {
    RECOVERY_KUBELET,
    RECOVERY_RESTART_POD,
    RECOVERY_DELETE,
    RECOVERY_NONE,
    RECOVERY_RESTART_GROUP,
    RECOVERY_DELETE_GROUP,
} Recovery;

typedef enum OnOom {
    ON_OOM_REPORT,
    ON_OOM_RESTART,
    ON_OOM_DELETE,
} OnOom;

typedef enum OnDrift {
    ON_DRIFT_REPORT,
    ON_DRIFT_DELETE,
} OnDrift;

typedef enum OnRelease {
    ON_RELEASE_DELETE,
    ON_RELEASE_RESTART,
    ON_RELEASE_NOOP,
} OnRelease;

/* Bits of IgnoreBlocks=. */
enum {
    IGNORE_WAITING_FOR_IMAGE = 1 << 0,
    IGNORE_ORDERED_START = 1 << 1,
    IGNORE_CANNOT_START = 1 << 2,
    IGNORE_NODE_FULL = 1 << 3,
};

typedef enum PolicyKey {
    KEY_ALLOW_ANNOTATIONS,
    KEY_DELETE_OWNERS,
    KEY_IGNORE_BLOCKS,
    KEY_DRY_RUN,
    KEY_RECOVERY,
    KEY_ON_OOM,
    KEY_FAILURE_LIMIT,
    KEY_START_DEADLINE,
    KEY_UNREADY_DEADLINE,
    KEY_DELETE_DELAY,
    KEY_MAX_RESTART_DELAY,
    KEY_ON_DRIFT,
    KEY_ON_RELEASE,
    KEY_KEEP_VOLUMES,
    KEY_ACCEPT_DOUBTS,
    KEY_KEEP_LOG_LINES,
    KEY_EVENT_LOG_LINES,
    KEY_RESTART_AT_MEMORY,
    KEY_START_DEADLINE_FROM,
    KEY_START_DEADLINE_FACTOR,
    KEY_KEEP_ANNOTATIONS,
    KEY_KEEP_LOCAL_DATA,
    KEY_KEEP_PROGRESS,
    KEY_PAUSE_WHEN_CORDONED,
    KEY_PAUSE_WHEN_FAILING,
    KEY_REPLACE_LIMIT,
    KEY_REPLACE_ELSEWHERE,
    KEY_OWNER_DELETE_LIMIT,
    KEY_GROUP_BY,
    N_POLICY_KEYS,
} PolicyKey;

typedef struct PolicySection PolicySection;

typedef struct Policy {
    uint64_t allowed_annotations; /* a bit per key and request */
    Strv delete_owners;
    uint32_t ignored_blocks;
    bool dry_run;
    Recovery recovery;
    OnOom on_oom;
    Rate failure_limit;
    usec_t start_deadline_usec, unready_deadline_usec, delete_delay_usec, max_restart_delay_usec;
    OnDrift on_drift;
    OnRelease on_release;
    Strv keep_volumes;
    Strv accept_doubts; /* globs */
    uint64_t keep_log_lines, event_log_lines;
    uint64_t restart_at_memory; /* a percentage, or 0 */
    char *start_deadline_from;
    uint64_t start_deadline_factor; /* or 0 */
    Strv keep_annotations;
    bool keep_local_data, keep_progress, pause_when_cordoned;
    uint64_t pause_when_failing; /* a percentage, or 0 */
    uint64_t replace_limit;      /* or 0 */
    bool replace_elsewhere;
    Rate owner_delete_limit;
    Strv group_by;
    char *group; /* the name of its group's shared record; NULL unless it is in one, and acts on it */

    /* The [Rule] sections that match the pod, in order. */
    const PolicySection **rules;
    size_t n_rules;
    const char *shadow_origin; /* of the last matching section with Shadow=yes, whether or not it is applied */

    /* "FILE:LINE", an annotation's name or "default". Borrowed from the sections, which must outlive the policy. */
    const char *origins[N_POLICY_KEYS];

    /* The pod's requests, where they are allowed and well formed. */
    char *restart_token, *release_token;
    bool allows_release;
    Strv restart_containers; /* empty for all */

    char *complaints; /* about its annotations, or NULL */
    /* Where a bad value may have been meant to protect the pod; see policy/checks/bad-values.h. */
    uint64_t doubtful_keys;
    bool restart_containers_are_doubtful;
    bool invalid; /* an allowed annotation has a bad value, doubtful or not */
} Policy;

typedef struct Assignment {
    PolicyKey key;
    char *value; /* known to be valid */
    char *origin;
} Assignment;

/* A [Policy], which has assignments, or a [Rule]. */
struct PolicySection {
    char *origin;
    bool is_rule, is_shadow;
    Strv namespaces;
    Selector selector;
    char *selector_text;
    Assignment *assignments;
    size_t n_assignments;
    Rule rule;
};

extern const Setting policy_settings[N_POLICY_KEYS];

/* A policy that holds the defaults. */
void policy_init(Policy *policy);
void policy_done(Policy *policy);
void policy_resolve(const PolicySection *sections, size_t n_sections, const Pod *pod, Policy *ret);
/* The same, with the sections that have Shadow=yes. */
void policy_resolve_shadow(const PolicySection *sections, size_t n_sections, const Pod *pod, Policy *ret);
/* Where the words of a pod's list come from, in order, its annotation aside. Empty for a key that is no list. */
Strv policy_list_origins(const PolicySection *sections, size_t n_sections, const Pod *pod, PolicyKey key);
/* Whether a live section has DryRun=yes, for whichever pods. */
bool policy_sections_have_dry_run(const PolicySection *sections, size_t n_sections);
void policy_section_done(PolicySection *section);
bool recovery_acts_on_group(Recovery recovery);
/* Recovery= or a rule says RestartGroup or DeleteGroup. */
bool policy_acts_on_group(const Policy *policy);
/* The key's annotation has a bad value, and a good one could have asked for less than the policy does. */
bool policy_doubts_key(const Policy *policy, PolicyKey key);
bool policy_annotation_exists(const char *name);
bool policy_allows_annotation(const Policy *policy, const char *name);
