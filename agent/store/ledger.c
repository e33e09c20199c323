/* The names in these tables are format version 1. A field that is zero is left out, and one that is missing is zero. */
#include "agent/store/ledger.h"

#include "policy/names.h"

typedef enum FieldType {
    FIELD_BOOL,
    FIELD_NUMBER, /* uint64_t or int64_t */
    FIELD_STRING,
    FIELD_CAUSE,
    FIELD_BLOCK,
    FIELD_LABELS,
} FieldType;

typedef struct Field {
    const char *name;
    FieldType type;
    size_t offset;
} Field;

/* clang-format off */
#define TYPE_OF(value) _Generic((value), bool: FIELD_BOOL, uint64_t: FIELD_NUMBER, int64_t: FIELD_NUMBER, \
                                char *: FIELD_STRING, Labels: FIELD_LABELS)
#define FIELD(name, owner, member) {name, TYPE_OF(((owner *)NULL)->member), offsetof(owner, member)}
#define WORD(name, type, owner, member) {name, type, offsetof(owner, member)}
/* clang-format on */

static const Field epoch_fields[] = {
    FIELD("boot_id", Epoch, boot_id),
    FIELD("offset_usec", Epoch, offset_usec),
    FIELD("born_usec", Epoch, born_usec),
    {0},
};

static const Field budget_fields[] = {
    FIELD("charges_lost_usec", Budget, lost_usec),
    {0},
};

static const Field charge_fields[] = {
    FIELD("pod_uid", Charge, pod_uid),
    FIELD("owner_uid", Charge, owner_uid),
    FIELD("at_usec", Charge, at_usec),
    FIELD("streak", Charge, streak),
    {0},
};

static const Field ref_fields[] = {
    FIELD("namespace", PodRef, namespace),
    FIELD("name", PodRef, name),
    FIELD("uid", PodRef, uid),
    FIELD("runtime_uid", PodRef, runtime_uid),
    FIELD("owner_api_version", PodRef, owner_api_version),
    FIELD("owner_kind", PodRef, owner_kind),
    FIELD("owner_name", PodRef, owner_name),
    FIELD("owner_uid", PodRef, owner_uid),
    {0},
};

static const Field container_fields[] = {
    FIELD("name", ContainerHistory, name),
    FIELD("id", ContainerHistory, id),
    FIELD("attempt", ContainerHistory, attempt),
    FIELD("created_at", ContainerHistory, created_at),
    FIELD("image_hash", ContainerHistory, image_hash),
    FIELD("exited", ContainerHistory, exited),
    FIELD("exit_code", ContainerHistory, exit_code),
    FIELD("exited_usec", ContainerHistory, exited_usec),
    FIELD("oom_id", ContainerHistory, oom_id),
    FIELD("oom_usec", ContainerHistory, oom_usec),
    FIELD("oom_is_new", ContainerHistory, oom_is_new),
    WORD("restart_cause", FIELD_CAUSE, ContainerHistory, restart_cause),
    FIELD("restart_due_usec", ContainerHistory, restart_due_usec),
    {0},
};

static const Field target_fields[] = {
    FIELD("name", Target, name),
    FIELD("id", Target, id),
    FIELD("kill_usec", Target, kill_usec),
    {0},
};

static const Field history_fields[] = {
    FIELD("revision", History, revision),
    FIELD("counts_from_usec", History, counts_from_usec),
    FIELD("seen", History, seen),
    FIELD("admitted", History, admitted),
    FIELD("admitted_labels_known", History, admitted_labels_known),
    FIELD("admitted_labels", History, admitted_labels),
    FIELD("drift_since_usec", History, drift_since_usec),
    FIELD("risk_reported", History, risk_reported),
    FIELD("failures", History, n_failures),
    FIELD("ooms", History, n_ooms),
    WORD("trouble", FIELD_CAUSE, History, trouble),
    FIELD("trouble_usec", History, trouble_usec),
    FIELD("failing_since_usec", History, failing_since_usec),
    FIELD("oom_since_usec", History, oom_since_usec),
    FIELD("limit_since_usec", History, limit_since_usec),
    FIELD("limit_count", History, limit_reached.count),
    FIELD("limit_span_usec", History, limit_reached.span_usec),
    WORD("overdue", FIELD_CAUSE, History, overdue),
    FIELD("healthy", History, healthy),
    FIELD("was_healthy", History, was_healthy),
    FIELD("ready_since_usec", History, ready_since_usec),
    FIELD("unhealthy_since_usec", History, unhealthy_since_usec),
    FIELD("covered_since_usec", History, covered_since_usec),
    WORD("restart_cause", FIELD_CAUSE, History, restart.cause),
    FIELD("restart_rule", History, restart.rule),
    FIELD("restart_token", History, restart.token),
    FIELD("restart_began_usec", History, restart.began_usec),
    FIELD("restart_stopped_usec", History, restart.stopped_usec),
    FIELD("restart_sandbox_id", History, restart.sandbox_id),
    FIELD("restart_wiped", History, restart.wiped),
    FIELD("restart_streak", History, restart_streak),
    FIELD("restarted_usec", History, restarted_usec),
    FIELD("restart_done", History, restart_done),
    FIELD("release_exempt", History, release_exempt),
    FIELD("doubt_token", History, doubt_token),
    FIELD("doubt", History, doubt),
    WORD("eviction_cause", FIELD_CAUSE, History, eviction.cause),
    FIELD("eviction_rule", History, eviction.rule),
    FIELD("eviction_detail", History, eviction.detail),
    FIELD("eviction_recorded_usec", History, eviction.recorded_usec),
    FIELD("deleted", History, deleted),
    FIELD("eviction_refused", History, eviction_refused),
    FIELD("eviction_tries", History, n_eviction_tries),
    FIELD("eviction_retry_usec", History, eviction_retry_usec),
    WORD("delete_block", FIELD_BLOCK, History, blocked_delete.block),
    WORD("delete_block_cause", FIELD_CAUSE, History, blocked_delete.cause),
    FIELD("delete_block_usec", History, blocked_delete.since_usec),
    WORD("restart_block", FIELD_BLOCK, History, blocked_restart.block),
    WORD("restart_block_cause", FIELD_CAUSE, History, blocked_restart.cause),
    FIELD("restart_block_usec", History, blocked_restart.since_usec),
    FIELD("complaints_hash", History, complaints_hash),
    {0},
};

static void encode_field(cJSON *json, const Field *field, const void *value) {
    if (field->type == FIELD_BOOL && *(const bool *)value)
        cJSON_AddTrueToObject(json, field->name);
    else if (field->type == FIELD_NUMBER && *(const int64_t *)value != 0)
        json_add_int(json, field->name, *(const int64_t *)value);
    else if (field->type == FIELD_STRING && *(char *const *)value)
        json_add_string(json, field->name, *(char *const *)value);
    else if (field->type == FIELD_CAUSE && *(const Cause *)value != CAUSE_NONE)
        json_add_string(json, field->name, cause_names[*(const Cause *)value]);
    else if (field->type == FIELD_BLOCK && *(const Block *)value != BLOCK_NONE)
        json_add_string(json, field->name, block_names[*(const Block *)value]);
    else if (field->type == FIELD_LABELS && ((const Labels *)value)->n > 0)
        json_add_labels(json, field->name, value);
}

static cJSON *encode(cJSON *json, const Field *fields, const void *object) {
    for (const Field *field = fields; field->name; field++)
        encode_field(json, field, (const char *)object + field->offset);
    return json;
}

/* Returns whether the value has the field's type. */
static bool decode_field(const cJSON *item, const Field *field, void *value) {
    const char *text = json_string(item, "");
    int index = 0;

    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)value = cJSON_IsTrue(item);
        return cJSON_IsBool(item);
    case FIELD_NUMBER:
        *(int64_t *)value = json_int(item, "", 0);
        return cJSON_IsNumber(item);
    case FIELD_STRING:
        string_set(value, text);
        return text;
    case FIELD_CAUSE:
        index = string_index(cause_names, N_CAUSES, text);
        *(Cause *)value = (Cause)MAX(index, 0);
        return index >= 0;
    case FIELD_BLOCK:
        index = string_index(block_names, N_BLOCKS, text);
        *(Block *)value = (Block)MAX(index, 0);
        return index >= 0;
    default:
        *(Labels *)value = json_labels(item);
        return cJSON_IsObject(item);
    }
}

static int decode(const cJSON *json, const Field *fields, void *object, Error *error) {
    for (const Field *field = fields; field->name; field++) {
        const cJSON *item = json_get(json, field->name);

        if (item && !decode_field(item, field, (char *)object + field->offset))
            return error_set(error, -EBADMSG, "the field %s is malformed", field->name);
    }
    return 0;
}

cJSON *ledger_encode_node(const Epoch *epoch, const Budget *budget) {
    cJSON *json = encode(encode(cJSON_CreateObject(), epoch_fields, epoch), budget_fields, budget);
    cJSON *charges = cJSON_AddArrayToObject(json, "charges");

    FOREACH(charge, budget->charges, budget->n_charges)
        encode(json_append_object(charges), charge_fields, charge);
    return json;
}

int ledger_decode_node(const cJSON *json, Epoch *epoch, Budget *budget, Error *error) {
    if (decode(json, epoch_fields, epoch, error) < 0 || decode(json, budget_fields, budget, error) < 0)
        return -EBADMSG;
    JSON_FOREACH(item, json_get(json, "charges")) {
        Charge *charge = APPEND(budget->charges, budget->n_charges);

        if (decode(item, charge_fields, charge, error) < 0)
            return -EBADMSG;
    }
    return epoch->born_usec != 0 ? 0 : error_set(error, -EBADMSG, "the field born_usec is missing");
}

cJSON *ledger_encode_pod(const PodRef *ref, const History *history) {
    cJSON *json = encode(encode(cJSON_CreateObject(), ref_fields, ref), history_fields, history);
    cJSON *containers = cJSON_AddArrayToObject(json, "containers");
    cJSON *failures = cJSON_AddArrayToObject(json, "recent_failures_usec");
    cJSON *targets = cJSON_AddArrayToObject(json, "restart_targets");

    FOREACH(container, history->containers, history->n_containers)
        encode(json_append_object(containers), container_fields, container);
    FOREACH(failure, history->recent_failures, history->n_recent_failures)
        cJSON_AddItemToArray(failures, cJSON_CreateNumber((double)*failure));
    FOREACH(target, history->restart.targets, history->restart.n_targets)
        encode(json_append_object(targets), target_fields, target);
    return json;
}

int ledger_decode_pod(const cJSON *json, PodRef *ref, History *history, Error *error) {
    if (decode(json, ref_fields, ref, error) < 0 || decode(json, history_fields, history, error) < 0)
        return -EBADMSG;
    if (!object_name_is_valid(ref->namespace) || !object_name_is_valid(ref->name) || !object_uid_is_valid(ref->uid) ||
        !object_uid_is_valid(ref->runtime_uid))
        return error_set(error, -EBADMSG, "it does not name a pod");

    JSON_FOREACH(item, json_get(json, "containers")) {
        ContainerHistory *container = APPEND(history->containers, history->n_containers);

        if (decode(item, container_fields, container, error) < 0 || !container->name)
            return error_set(error, -EBADMSG, "a container is malformed");
    }
    JSON_FOREACH(item, json_get(json, "recent_failures_usec"))
        if (history->n_recent_failures < FAILURE_LIMIT_MAX)
            *APPEND(history->recent_failures, history->n_recent_failures) = (usec_t)json_int(item, "", 0);
    JSON_FOREACH(item, json_get(json, "restart_targets")) {
        Target *target = APPEND(history->restart.targets, history->restart.n_targets);

        if (decode(item, target_fields, target, error) < 0 || !target->name || !target->id)
            return error_set(error, -EBADMSG, "the target of a restart is malformed");
    }
    return 0;
}

void ledger_stamp(cJSON *json, const char *boot_id, usec_t now) {
    json_add_string(json, "written_boot_id", boot_id);
    json_add_int(json, "written_usec", (int64_t)now);
}

const char *ledger_stamp_boot_id(const cJSON *json) {
    return json_string(json, "written_boot_id");
}

usec_t ledger_stamp_usec(const cJSON *json) {
    return (usec_t)MAX(json_int(json, "written_usec", 0), 0);
}

/* A static pod's UID comes from an annotation of its mirror, which anyone may claim, so its name is part of the key. */
char *ledger_pod_file(const PodRef *ref) {
    if (streq(ref->uid, ref->runtime_uid))
        return xasprintf(LEDGER_PODS_DIR "/%s", ref->uid);

    _cleanup_free_ char *name = xasprintf("%s/%s", ref->namespace, ref->name);
    return xasprintf(LEDGER_PODS_DIR "/static-%s-%" PRIx64, ref->runtime_uid, string_hash(name));
}

int ledger_read_pod(const char *directory, const PodRef *ref, History *history, Error *error) {
    _cleanup_free_ char *file = ledger_pod_file(ref), *path = xasprintf("%s/%s", directory, file);
    _cleanup_(pod_ref_done) PodRef stored = {0};
    _cleanup_json_ cJSON *json = NULL;

    int r = record_read(path, &json, error);
    return r < 0 ? r : ledger_decode_pod(json, &stored, history, error);
}
