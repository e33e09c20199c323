/* What podmend can do to a pod. */
#pragma once

#include "basic/base.h"

/* As reports name it. The spellings are public interface. */
typedef enum Action {
    ACTION_NONE,
    ACTION_RESTART,
    ACTION_DELETE,
    N_ACTIONS,
} Action;

/* How an action is carried out, in the order of precedence. A group is told first, since an eviction or a recycle
 * would erase the failure that it has to hear of. */
typedef enum Method {
    METHOD_NONE,
    METHOD_DELETE_GROUP, /* opens an incident, which each member's node then acts on */
    METHOD_RESTART_GROUP,
    METHOD_EVICT,
    METHOD_RECYCLE,
    METHOD_RESTART,
    N_METHODS,
} Method;

typedef struct MethodInfo {
    Action action;
    Method effect;          /* what it comes to for the pod itself */
    const char *verb;       /* completes "would ..." */
    const char *imperative; /* for explain */
} MethodInfo;

extern const char *const action_names[N_ACTIONS];
extern const MethodInfo methods[N_METHODS];
