/* podmend.conf and its drop-ins. */
#pragma once

#include "agent/config/flaws.h"
#include "agent/config/kubelet-facts.h"
#include "basic/text.h"
#include "policy/config/policy.h"

#define CONFIG_FILE_MAX (256 * KIB)
#define CONFIG_FILES_MAX 256
#define CONFIG_SECTIONS_MAX 1024
#define CONFIG_ASSIGNMENTS_MAX 64 /* in one [Policy] */

#define NAMESPACE_GLOB_EXPECTED "a namespace, or a pattern such as team-*"

typedef enum AgentKey {
    KEY_NODE_NAME,
    KEY_KUBECONFIG,
    KEY_RUNTIME_ENDPOINT,
    KEY_KUBELET_ROOT,
    KEY_PROTECTED_NAMESPACES,
    KEY_DELETE_LIMIT,
    KEY_CLUSTER_DELETE_LIMIT,
    KEY_METRICS_FILE,
    KEY_PUBLISH_STATUS,
    KEY_LOG_LEVEL,
    KEY_EVIDENCE_MAX_USE,
    KEY_EVIDENCE_MAX_AGE,
    KEY_HOLD_LABELS,
    KEY_HOLD_CORDON,
    KEY_HOLD_TIMEOUT,
    KEY_HOLD_KUBECONFIG,
    N_AGENT_KEYS,
} AgentKey;

typedef struct Config {
    char *node_name, *kubeconfig, *runtime_endpoint, *kubelet_root; /* NULL: see discover.h */
    Strv protected_namespaces;
    Rate delete_limit, cluster_delete_limit;
    char *metrics_file;
    bool publish_status;
    int log_level; /* as in syslog.h */
    uint64_t evidence_max_use;
    usec_t evidence_max_age_usec;
    bool hold_labels, hold_cordon;
    usec_t hold_timeout_usec;
    char *hold_kubeconfig;
    char *origins[N_AGENT_KEYS]; /* "FILE:LINE" of the last assignment, or NULL */

    PolicySection *sections;
    size_t n_sections;
    Strv files;         /* that were read, in order */
    Strv texts;         /* of those files, for agent/store/last-config.h */
    Strv ignored_files; /* that lie among the drop-ins, and may be meant as one */
    Flaws errors, warnings;

    char *refusal;     /* the first error of the files on disk, while this one is used in their place; or NULL */
    bool only_reports; /* there was none to use in their place */

    KubeletFacts kubelet; /* see discover.h */
} Config;

extern const Setting agent_settings[N_AGENT_KEYS];

/* root is NULL for this machine's own. It gives the first error, which names the file. */
int config_load(const char *root, Config **ret, Error *error);
/* For files that have errors: what they say about the node and its monitoring, and a policy that forbids all. */
Config *config_load_for_reports(const char *root);
/* What is in force in place of the files on disk, as sentences; NULL without a refusal. The caller frees it. */
char *config_describe_refusal(const Config *config);
void config_free(Config *config);
DEFINE_CLEANUP(Config *, config_free)

/* The defaults. */
Config *config_new(void);
/* Each of these adds to the configuration, and goes on after an error. One that has errors must not be used. */
void config_add_tree(Config *config, const char *root);
void config_add_file(Config *config, const char *path);
/* A file that has been read already. */
void config_add_contents(Config *config, const char *path, const char *text);
void config_add_text(Config *config, const char *path, const char *text);
/* Makes the origins of the sections those that the node would give, to which the tree under root is copied. */
void config_strip_root(Config *config, const char *root);
/* Text that config_parse() reads back, with the origins as comments. The caller frees it. */
char *config_format(const Config *config);
/* Of the settings alone, without file names, comments and spelling. The caller frees it. */
char *config_hash(const Config *config);
