/* The names in these tables are format 1. A node that does not know a field drops it, which only makes a
 * replacement count as having helped sooner. */
#include "agent/kube/shared-codec.h"

#include "agent/base/fields.h"
#include "policy/model/names.h"

static const Field record_fields[] = {
    FIELD("keep_usec", SharedRecord, keep_usec),
    FIELD("lost", SharedRecord, lost_stamp),
    FIELD("turn", SharedRecord, turn.pod_uid),
    FIELD("turn_until", SharedRecord, turn.until_stamp),
    FIELD("began", SharedRecord, incident.began.earliest),
    FIELD("began_by", SharedRecord, incident.began.latest),
    FIELD("due", SharedRecord, incident.due_stamp),
    FIELD("quiet_until", SharedRecord, incident.quiet_stamp),
    FIELD("streak", SharedRecord, incident.streak),
    FIELD("deletes", SharedRecord, incident.deletes),
    FIELD("opener", SharedRecord, incident.opener),
    FIELD("condemned", SharedRecord, condemned_stamp),
    {0},
};

static const Field place_fields[] = {
    FIELD("pod_uid", Place, pod_uid), FIELD("at", Place, stamp),          FIELD("pending", Place, pending),
    FIELD("streak", Place, streak),   FIELD("revision", Place, revision), FIELD("proof_usec", Place, proof_usec),
    FIELD("node", Place, node),       FIELD("well_on", Place, well_on),   {0},
};

char *shared_record_label(const char *name) {
    return xasprintf("%" PRIx64, string_hash(name));
}

static char *encode_text(const SharedRecord *record) {
    _cleanup_json_ cJSON *json = cJSON_CreateObject();

    json_add_int(json, "format", SHARED_FORMAT);
    fields_encode(json, record_fields, record);

    cJSON *places = cJSON_AddArrayToObject(json, "places"), *restarts = cJSON_AddArrayToObject(json, "restarts");
    FOREACH(place, record->places, record->n_places)
        fields_encode(json_append_object(places), place_fields, place);
    FOREACH(stamp, record->restarts, record->n_restarts)
        json_add_int(json_append_object(restarts), "at", (int64_t)*stamp);
    return json_print(json);
}

cJSON *shared_record_encode(const char *name, const char *version, const SharedRecord *record) {
    _cleanup_free_ char *text = encode_text(record), *label = shared_record_label(name);
    _cleanup_free_ char *expires = xasprintf("%" PRIu64, shared_record_expiry(record) / USEC_PER_SEC + 1);
    cJSON *json = cJSON_CreateObject(), *metadata = json_object_at(json, "metadata");

    json_add_string(json, "apiVersion", "v1");
    json_add_string(json, "kind", "ConfigMap");
    json_add_string(metadata, "name", name);
    if (version)
        json_add_string(metadata, "resourceVersion", version);
    json_add_string(json_object_at(metadata, "labels"), LABEL_RECORD, label);
    json_add_string(json_object_at(metadata, "labels"), LABEL_EXPIRES, expires);
    json_add_string(json_object_at(json, "data"), "record", text);
    return json;
}

static int decode_lists(const cJSON *json, SharedRecord *record, Error *error) {
    const cJSON *places = json_get(json, "places"), *restarts = json_get(json, "restarts");

    if (!cJSON_IsArray(places) || cJSON_GetArraySize(places) > PLACES_MAX || !cJSON_IsArray(restarts) ||
        cJSON_GetArraySize(restarts) > INCIDENTS_MAX)
        return error_set(error, -EBADMSG, "a list is missing, or too long");

    JSON_FOREACH(item, places) {
        Place *place = APPEND(record->places, record->n_places);

        if (fields_decode(item, place_fields, place, error) < 0 || !object_uid_is_valid(place->pod_uid) ||
            place->stamp == 0)
            return error_set(error, -EBADMSG, "a place is malformed");
    }
    JSON_FOREACH(item, restarts) {
        int64_t stamp = json_int(item, "at", 0);

        if (stamp <= 0)
            return error_set(error, -EBADMSG, "a restart is malformed");
        *APPEND(record->restarts, record->n_restarts) = (usec_t)stamp;
    }
    return 0;
}

int shared_record_decode(const cJSON *config_map, SharedRecord *ret, Error *error) {
    _cleanup_(shared_record_done) SharedRecord record = {0};
    const char *original = json_string(config_map, "data.record");

    if (!original || strlen(original) > SHARED_RECORD_MAX)
        return error_set(error, -EBADMSG, "data.record is missing, or larger than the limit of 384 KiB");

    _cleanup_free_ char *text = xstrdup(original);
    _cleanup_json_ cJSON *json = json_parse(text, strlen(text));
    int64_t format = json_int(json, "format", 0);
    if (format > SHARED_FORMAT)
        return error_set(error, -EPROTONOSUPPORT,
                         "it has the newer format %" PRIi64 ", and this podmend reads up to %d", format, SHARED_FORMAT);
    if (format < 1)
        return error_set(error, -EBADMSG, "data.record %s", json ? "has no number for its format" : "is not JSON");

    if (fields_decode(json, record_fields, &record, error) < 0 || decode_lists(json, &record, error) < 0)
        return -EBADMSG;
    if (record.incident.opener && !object_name_is_valid(record.incident.opener))
        return error_set(error, -EBADMSG, "the opener is not the name of a pod");
    *ret = record;
    record = (SharedRecord){0};
    return 0;
}
