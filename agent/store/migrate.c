#include "agent/store/migrate.h"

#include "policy/state/history.h"

/* json_add_int() makes items that can only be printed, and these are read again. */
static void add_number(cJSON *json, const char *key, int64_t value) {
    cJSON_AddNumberToObject(json, key, (double)value);
}

static void move_member(cJSON *json, const char *from, const char *to) {
    cJSON *item = cJSON_DetachItemFromObjectCaseSensitive(json, from);

    if (item)
        cJSON_AddItemToObject(json, to, item);
}

/* Version 1 kept the verdicts, and of the exits only their times. The verdicts go on as those of exits that have left
 * the ring, and the times as records that count towards FailureLimit=. */
static void migrate_failures(cJSON *json) {
    _cleanup_json_ cJSON *times = cJSON_DetachItemFromObjectCaseSensitive(json, "recent_failures_usec");
    cJSON *exits = cJSON_AddArrayToObject(json, "exits");
    int64_t n_older = json_int(json, "failures", 0);

    JSON_FOREACH(time, times) {
        cJSON *exit = json_append_object(exits);

        json_add_string(exit, "container", "");
        add_number(exit, "code", EXIT_CODE_UNKNOWN);
        add_number(exit, "usec", json_int(time, "", 0));
        add_number(exit, "latest_usec", json_int(time, "", 0));
        json_add_string(exit, "standing", certainty_names[CERTAINTY_CONFIRMED]);
        json_add_string(exit, "reported", verdict_names[VERDICT_FAILURE]);
        cJSON_AddTrueToObject(exit, "settled");
        n_older -= n_older > 0;
    }
    cJSON_DeleteItemFromObjectCaseSensitive(json, "failures");
    if (n_older > 0)
        add_number(json, "older_failures", n_older);
    if (json_get(json, "oom_since_usec"))
        add_number(json, "oom_last_usec", json_int(json, "trouble_usec", 0));
    /* It was left as it stood when the pod recovered. */
    if (!json_get(json, "trouble"))
        cJSON_DeleteItemFromObjectCaseSensitive(json, "trouble_usec");
}

static void migrate_containers(cJSON *json) {
    cJSON *container = NULL;

    cJSON_ArrayForEach(container, cJSON_GetObjectItemCaseSensitive(json, "containers")) {
        const char *id = json_string(container, "id");

        if (id)
            cJSON_AddTrueToObject(container, "spec_known");
        if (id && json_get(container, "restart_cause"))
            json_add_string(container, "restart_id", id);
    }
}

/* A recycle was a restart with the cause Released. */
static void migrate_recycle(cJSON *json) {
    _cleanup_json_ cJSON *targets = cJSON_DetachItemFromObjectCaseSensitive(json, "restart_targets");
    cJSON *runs = cJSON_AddArrayToObject(json, "recycle_runs");
    RecycleState state = json_true(json, "restart_wiped") ? RECYCLE_STOPPING_SANDBOX : RECYCLE_THAWING;

    json_add_string(json, "recycle_state", recycle_state_names[state]);
    move_member(json, "restart_rule", "recycle_rule");
    move_member(json, "restart_token", "recycle_token");
    move_member(json, "restart_began_usec", "recycle_began_usec");
    move_member(json, "restart_sandbox_id", "recycle_sandbox_id");
    cJSON_DeleteItemFromObjectCaseSensitive(json, "restart_cause");
    cJSON_DeleteItemFromObjectCaseSensitive(json, "restart_wiped");
    cJSON_DeleteItemFromObjectCaseSensitive(json, "restart_stopped_usec");
    JSON_FOREACH(target, targets)
        cJSON_AddItemToArray(runs, cJSON_CreateString(string_or(json_string(target, "id"), "")));
}

void migrate_from_version_1(cJSON *json) {
    const char *cause = json_string(json, "restart_cause");

    /* Only the pods' files have changed. */
    if (!json_get(json, "runtime_uid"))
        return;

    migrate_failures(json);
    migrate_containers(json);
    if (streq(cause, causes[CAUSE_RELEASE].name))
        migrate_recycle(json);
    else if (cause)
        json_add_string(
            json, "restart_state",
            restart_state_names[json_get(json, "restart_stopped_usec") ? RESTART_STARTING : RESTART_STOPPING]);
}

/* A member had no seat, and told its runs apart by the dates of the last incident. It now joins as it is. */
void migrate_from_version_3(cJSON *json) {
    static const char *const keys[] = {"group_hash", "group_joined_usec", "incident_from_usec", "incident_until_usec"};

    if (json_get(json, "charges"))
        cJSON_AddTrueToObject(json, "upgraded");
    FOREACH(key, keys + 0, ELEMENTSOF(keys))
        cJSON_DeleteItemFromObjectCaseSensitive(json, *key);
}
