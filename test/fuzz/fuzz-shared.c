/* The input is tried as a ConfigMap and as the record inside one. No edit turns a record that would be believed into
 * one that would not, or that cannot be read. */
#include "agent/kube/shared-codec.h"
#include "test/fuzz/fuzz.h"

#define NOW_STAMP (UINT64_C(1800000100) * USEC_PER_SEC)

static void ensure_readable(const SharedRecord *record) {
    _cleanup_json_ cJSON *config_map = shared_record_encode("cluster", "1", record);
    _cleanup_(shared_record_done) SharedRecord again = {0};
    Error error;

    ENSURE(shared_record_decode(config_map, &again, &error) == 0);
    ENSURE(shared_record_is_plausible(&again, NOW_STAMP + USEC_PER_SEC));
    ENSURE(again.n_places == record->n_places && again.n_restarts == record->n_restarts);
}

static void try_edit(const SharedRecord *original, EditKind kind, char *pod, uint64_t variety) {
    _cleanup_(shared_record_done) SharedRecord record = shared_record_copy(original);
    Edit edit = {
        .kind = kind,
        .pod = pod,
        .claim = {{variety % 4, USEC_PER_HOUR},
                  BLOCK_OWNER_DELETE_LIMIT,
                  variety & 4,
                  1 + variety % 3,
                  2,
                  variety * USEC_PER_SEC,
                  variety % 2},
        .opening = {record.incident.began.earliest, record.incident.quiet_stamp, USEC_PER_MINUTE, BACKOFF_MAX_USEC,
                    USEC_PER_DAY, variety & 8},
    };
    bool is_refused = shared_record_refusal(&record, pod, &edit.claim, NOW_STAMP).block != BLOCK_NONE;
    bool has_changed = shared_record_edit(&record, &edit, (Moment){NOW_STAMP, NOW_STAMP + USEC_PER_SEC}, USEC_PER_HOUR);

    ENSURE(kind != EDIT_TAKE || has_changed != is_refused);
    ensure_readable(&record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_text(data, size);
    _cleanup_json_ cJSON *config_map = json_parse(text, size), *wrapped = cJSON_CreateObject();
    _cleanup_(shared_record_done) SharedRecord record = {0};
    char stranger[] = "pod";
    Error error;

    json_add_string(json_object_at(wrapped, "data"), "record", text);
    if (shared_record_decode(json_get(config_map, "data") ? config_map : wrapped, &record, &error) < 0 ||
        !shared_record_is_plausible(&record, NOW_STAMP))
        return 0;

    for (EditKind kind = EDIT_TAKE; kind <= EDIT_KEEP_QUIET; kind++) {
        try_edit(&record, kind, stranger, size);
        if (record.n_places > 0 && kind != EDIT_OPEN)
            try_edit(&record, kind, record.places[size % record.n_places].pod_uid, size);
    }
    return 0;
}
