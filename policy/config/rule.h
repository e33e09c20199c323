/* The conditions and the action of a [Rule] section, and which exits they cover. */
#pragma once

#include "policy/config/setting.h"
#include "policy/model/death.h"
#include "policy/model/diagnosis.h"

#define EXIT_CODE_MAX 255
#define EXIT_CODE_UNKNOWN (-1)

typedef enum RuleAction {
    RULE_KUBELET,
    RULE_RESTART_POD,
    RULE_DELETE,
    RULE_IGNORE,
    RULE_RESTART_NOW,
    RULE_RECYCLE,
    RULE_RESTART_GROUP,
    RULE_DELETE_GROUP,
    RULE_RELEASE,
    N_RULE_ACTIONS,
} RuleAction;

static inline bool rule_action_cleans(RuleAction action) {
    return action == RULE_RECYCLE || action == RULE_RELEASE;
}

typedef enum RuleKey {
    KEY_CONTAINERS,
    KEY_EXIT_CODES,
    KEY_SIGNALS,
    KEY_OOM_SCOPE,
    KEY_DIAGNOSIS,
    KEY_ACTION,
    N_RULE_KEYS,
} RuleKey;

/* A condition that is empty holds for every exit. */
typedef struct Rule {
    Strv containers;     /* globs */
    Strv exit_codes;     /* numbers and ranges, known to be valid */
    uint64_t signals;    /* bit n - 1 for signal n */
    uint32_t oom_scopes; /* bit n - 1 for OomScope n */
    uint32_t diagnoses;  /* likewise for DiagnosisKind */
    RuleAction action;
} Rule;

/* An exit, or an OOM kill that the container has survived, as far as rules look at it. */
typedef struct RuleSubject {
    const char *container; /* NULL for a sandbox */
    bool survived;
    int64_t code;
    uint64_t signal; /* 0 for none */
    OomScope oom_scope;
    DiagnosisKind diagnosis;
} RuleSubject;

extern const Setting rule_settings[N_RULE_KEYS];

bool rule_action_is_for_group(RuleAction action);
bool rule_covers(const Rule *rule, const RuleSubject *subject);
/* Its conditions and action on one line, as in the file. The caller frees it. */
char *rule_format(const Rule *rule);
