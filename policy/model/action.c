#include "policy/model/action.h"

const char *const action_names[N_ACTIONS] = {
    [ACTION_NONE] = "none",
    [ACTION_RESTART] = "restart",
    [ACTION_DELETE] = "delete",
};

const MethodInfo methods[N_METHODS] = {
    [METHOD_NONE] = {ACTION_NONE, METHOD_NONE, "do nothing", "Do nothing"},
    [METHOD_DELETE_GROUP] = {ACTION_DELETE, METHOD_EVICT, "delete", "Delete the pod"},
    [METHOD_RESTART_GROUP] = {ACTION_RESTART, METHOD_RESTART, "restart", "Restart in place"},
    [METHOD_EVICT] = {ACTION_DELETE, METHOD_EVICT, "delete", "Delete the pod"},
    [METHOD_RECYCLE] = {ACTION_RESTART, METHOD_RECYCLE, "wipe and recycle the pod", "Wipe and recycle the pod"},
    [METHOD_RESTART] = {ACTION_RESTART, METHOD_RESTART, "restart", "Restart in place"},
};
