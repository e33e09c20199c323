/* The actions, and why one is wanted. The spellings are public interface, and are stored. */
#pragma once

#include "basic/base.h"

typedef enum Action {
    ACTION_NONE,
    ACTION_RESTART,
    ACTION_DELETE,
    N_ACTIONS,
} Action;

/* Why an action is wanted. */
typedef enum Cause {
    CAUSE_NONE,
    CAUSE_FAILURE,
    CAUSE_OOM,
    CAUSE_FAILURE_LIMIT,
    CAUSE_START_DEADLINE,
    CAUSE_UNREADY_DEADLINE,
    CAUSE_DRIFT,
    CAUSE_MAX_RESTART_DELAY,
    CAUSE_MEMORY,
    CAUSE_GROUP,
    CAUSE_REQUEST,
    CAUSE_RELEASE,
    N_CAUSES,
} Cause;

/* Nobody has asked for it. */
bool cause_is_automatic(Cause cause);
extern const char *const action_names[N_ACTIONS];
extern const char *const cause_names[N_CAUSES];
/* Complete "because ..." */
extern const char *const cause_phrases[N_CAUSES];
