/* The names in these tables are the format. A node that does not know a field of a place drops it, which only makes a
 * replacement count as having helped sooner. Of a group's record in format 1, the count of its incidents goes on. */
#include "agent/kube/shared-codec.h"

#include "agent/base/fields.h"
#include "policy/model/names.h"

static const Field record_fields[] = {
    FIELD("keep_usec", SharedRecord, keep_usec),
    FIELD("lost", SharedRecord, lost_stamp),
    FIELD("turn", SharedRecord, turn.pod_uid),
    FIELD("turn_until", SharedRecord, turn.until_stamp),
    {0},
};

static const Field group_fields[] = {
    FIELD("born", Group, born_stamp),
    FIELD("written", Group, written_stamp),
    FIELD("bell", Group, bell),
    WORD("phase", group_phase_names, Group, phase),
    FIELD("generation", Group, generation),
    FIELD("generation_began", Group, began_stamp),
    FIELD("asked", Group, asked_stamp),
    FIELD("condemned", Group, condemned_stamp),
    FIELD("spared_until", Group, spared_stamp),
    FIELD("opened", Group, incident.opened_stamp),
    FIELD("opener", Group, incident.opener),
    FIELD("reporter", Group, incident.reporter),
    FIELD("culprit", Group, incident.culprit.name),
    FIELD("culprit_how", Group, incident.culprit.how),
    FIELD("culprit_died", Group, incident.culprit.stamp),
    FIELD("culprit_by_itself", Group, incident.culprit.is_its_own),
    FIELD("counts", Group, incident.counts),
    FIELD("deletes", Group, incident.asked_deletion),
    FIELD("refusal", Group, incident.refusal),
    FIELD("in_a_row", Group, incident.n_in_a_row),
    FIELD("streak", Group, incident.streak),
    {0},
};

static const Field seat_fields[] = {
    FIELD("name", Seat, name),
    FIELD("id", Seat, id),
    FIELD("owner", Seat, owner),
    FIELD("workload", Seat, workload),
    WORD("state", seat_state_names, Seat, state),
    FIELD("generation", Seat, generation),
    FIELD("ran", Seat, has_run),
    FIELD("agrees", Seat, agrees),
    FIELD("created", Seat, created_stamp),
    FIELD("started", Seat, ran_stamp),
    FIELD("heard", Seat, heard_stamp),
    FIELD("left", Seat, left_stamp),
    FIELD("busy", Seat, busy_stamp),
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
    const Group *group = &record->group;

    json_add_int(json, "format", group->born_stamp != 0 ? SHARED_FORMAT : 1);
    fields_encode(json, record_fields, record);
    fields_encode(json, group_fields, group);

    cJSON *places = cJSON_AddArrayToObject(json, "places"), *restarts = cJSON_AddArrayToObject(json, "restarts");
    FOREACH(place, record->places, record->n_places)
        fields_encode(json_append_object(places), place_fields, place);
    FOREACH(stamp, group->restarts, group->n_restarts)
        json_add_int(json_append_object(restarts), "at", (int64_t)*stamp);

    cJSON *seats = group->n_seats > 0 ? cJSON_AddArrayToObject(json, "seats") : NULL;
    FOREACH(seat, group->seats, group->n_seats)
        fields_encode(json_append_object(seats), seat_fields, seat);
    return json_print(json);
}

cJSON *shared_record_encode(const char *name, const char *version, const SharedRecord *record, bool rings) {
    _cleanup_free_ char *text = encode_text(record), *label = shared_record_label(name);
    _cleanup_free_ char *expires = xasprintf("%" PRIu64, shared_record_expiry(record) / USEC_PER_SEC + 1);
    cJSON *json = cJSON_CreateObject(), *metadata = json_object_at(json, "metadata");

    json_add_string(json, "apiVersion", "v1");
    json_add_string(json, "kind", "ConfigMap");
    json_add_string(metadata, "name", name);
    if (version)
        json_add_string(metadata, "resourceVersion", version);
    if (rings)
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
        *APPEND(record->group.restarts, record->group.n_restarts) = (usec_t)stamp;
    }
    return 0;
}

static bool is_too_long(const char *text, size_t max) {
    return text && strlen(text) > max;
}

static int decode_group(const cJSON *json, Group *group, Error *error) {
    const Incident *incident = &group->incident;

    if (fields_decode(json, group_fields, group, error) < 0)
        return -EBADMSG;
    if (group->born_stamp == 0 || is_too_long(incident->culprit.name, SEAT_NAME_MAX) ||
        is_too_long(incident->culprit.how, INCIDENT_TEXT_MAX) || is_too_long(incident->refusal, INCIDENT_TEXT_MAX))
        return error_set(error, -EBADMSG, "the group is malformed");

    JSON_FOREACH(item, json_get(json, "seats")) {
        Seat *seat = APPEND(group->seats, group->n_seats);

        if (group->n_seats > SEATS_MAX || fields_decode(item, seat_fields, seat, error) < 0 ||
            !object_name_is_valid(seat->name) || is_too_long(seat->name, SEAT_NAME_MAX))
            return error_set(error, -EBADMSG, "a seat is malformed, or there are more than %d", SEATS_MAX);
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
    if (format >= 2 && decode_group(json, &record.group, error) < 0)
        return -EBADMSG;
    *ret = record;
    record = (SharedRecord){0};
    return 0;
}
