/* The words that podmend reports in and stores. The spellings are public interface. */
#pragma once

#include "basic/base.h"

#define SHARED_STATE_MANIFEST "/usr/share/podmend/shared-state.yaml"

typedef enum Event {
    EVENT_CONTAINER_FAILED,
    EVENT_CONTAINER_STOPPED,
    EVENT_EXIT_IGNORED,
    EVENT_SANDBOX_LOST,
    EVENT_OOM_KILLED,
    EVENT_RECOVERED,
    EVENT_RESTARTED,
    EVENT_DELETED,
    EVENT_ACTION_BLOCKED,
    EVENT_ACTION_FAILED,
    EVENT_ACTION_CANCELLED,
    EVENT_GROUP_INCIDENT,
    EVENT_SHADOW_DIFFERS,
    EVENT_START_DEADLINE_EXCEEDED,
    EVENT_UNREADY_DEADLINE_EXCEEDED,
    EVENT_READINESS_GATE_UNMET,
    EVENT_RECYCLED,
    EVENT_AFFINITY_DRIFT,
    EVENT_AFFINITY_RESTORED,
    EVENT_POD_AT_RISK,
    EVENT_LABELS_HELD,
    EVENT_LABELS_RELEASED,
    EVENT_HOLD_FAILED,
    EVENT_INVALID_POLICY,
    EVENT_DEGRADED,
    EVENT_RESTORED,
    EVENT_STARTED,
    EVENT_RELOADED,
    EVENT_RELOAD_FAILED,
    EVENT_CONFIG_WARNING,
    EVENT_PAUSED,
    EVENT_RESUMED,
    N_EVENTS,
} Event;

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

/* Why it is not taken. */
typedef enum Block {
    BLOCK_NONE,
    BLOCK_PDB,
    BLOCK_DELETE_LIMIT,
    BLOCK_CLUSTER_DELETE_LIMIT,
    BLOCK_OWNER_DELETE_LIMIT,
    BLOCK_SHARED_STATE,
    BLOCK_OWNER_BACKOFF,
    BLOCK_OWNER_KIND,
    BLOCK_PROTECTED_NAMESPACE,
    BLOCK_RESTART_POLICY,
    BLOCK_WAITING_FOR_IMAGE,
    BLOCK_ORDERED_START,
    BLOCK_KEEP_ANNOTATION,
    BLOCK_LOCAL_DATA,
    BLOCK_GAVE_UP,
    BLOCK_MASS_FAILURE,
    BLOCK_CORDONED,
    BLOCK_SIBLING_RESTARTING,
    BLOCK_NOT_LEAKING,
    BLOCK_PAUSED,
    BLOCK_INVALID_POLICY,
    BLOCK_STALE_EVIDENCE,
    BLOCK_STATE_UNWRITABLE,
    BLOCK_DRY_RUN, /* reported as the action itself, marked as a dry run */
    N_BLOCKS,
} Block;

/* Whether it tells of an action that was taken, or would have been. */
bool event_is_action(Event event);
/* Nobody has asked for it. */
bool cause_is_automatic(Cause cause);
/* It ends by itself, when the pod's turn has come. */
bool block_is_a_wait(Block block);

extern const char *const event_names[N_EVENTS];
extern const char *const action_names[N_ACTIONS];
extern const char *const cause_names[N_CAUSES];
extern const char *const block_names[N_BLOCKS];
/* Complete "because ..." */
extern const char *const cause_phrases[N_CAUSES];
/* What stands in the way, and what the operator can do about it. */
extern const char *const block_remedies[N_BLOCKS];
