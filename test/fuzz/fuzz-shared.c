/* The input is tried as a ConfigMap and as the record inside one. No edit turns a record that would be believed into
 * one that would not, or that cannot be read. */
#include "agent/kube/shared-codec.h"
#include "test/fuzz/fuzz.h"

#define NOW_STAMP (UINT64_C(1800000100) * USEC_PER_SEC)

static void ensure_readable(const SharedRecord *record) {
    _cleanup_json_ cJSON *config_map = shared_record_encode("cluster", "1", record, true);
    _cleanup_(shared_record_done) SharedRecord again = {0};
    Error error;

    ENSURE(shared_record_decode(config_map, &again, &error) == 0);
    ENSURE(shared_record_is_plausible(&again, NOW_STAMP + USEC_PER_SEC));
    ENSURE(again.n_places == record->n_places && again.group.n_restarts == record->group.n_restarts &&
           again.group.n_seats == record->group.n_seats);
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
        .group = {.seat = {.id = record.group.n_seats > 0 && variety & 1 ? record.group.seats[0].id : 1,
                           .state = (SeatState)(variety & 2 ? SEAT_TAKEN : SEAT_LEAVING + variety / 4 % 2),
                           .generation = record.group.generation,
                           .has_run = variety & 16},
                  .name = "pod",
                  .incident_stamp = record.group.incident.opened_stamp,
                  .reason = (OpeningReason)(variety % 3),
                  .deletes = variety & 8},
    };
    bool is_refused = shared_record_refusal(&record, pod, &edit.claim, NOW_STAMP).block != BLOCK_NONE;
    bool has_changed = shared_record_edit(&record, &edit, (Moment){NOW_STAMP, NOW_STAMP + USEC_PER_SEC});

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
    /* A counter that was forged to its bound is found out with the next edit. */
    if (MAX(record.group.generation, record.group.bell) >= INT32_MAX)
        return 0;

    for (EditKind kind = EDIT_TAKE; kind < N_EDIT_KINDS; kind++) {
        try_edit(&record, kind, stranger, size);
        if (record.n_places > 0)
            try_edit(&record, kind, record.places[size % record.n_places].pod_uid, size);
    }
    return 0;
}
