/* The input is tried as a state file and, since no fuzzer finds a checksum, as the JSON inside one. What is read from
 * it can be written and read again. */
#include "agent/store/ledger.h"
#include "test/fuzz/fuzz.h"

/* These give what would be written back, or NULL. */
static cJSON *rewrite_pod(const cJSON *json) {
    _cleanup_(pod_ref_done) PodRef ref = {0};
    _cleanup_(history_done) History history = {0};
    Error error;

    if (ledger_decode_pod(json, &ref, &history, &error) < 0)
        return NULL;

    _cleanup_free_ char *file = ledger_pod_file(&ref);
    ENSURE(!strpbrk(startswith(file, LEDGER_PODS_DIR "/"), "/."));
    return ledger_encode_pod(&ref, &history);
}

static cJSON *rewrite_node(const cJSON *json) {
    _cleanup_(limiter_done) DeleteLimiter limiter = {0};
    Epoch epoch = {0};
    Error error;
    cJSON *written =
        ledger_decode_node(json, &epoch, &limiter, &error) < 0 ? NULL : ledger_encode_node(&epoch, &limiter);

    free(epoch.boot_id);
    return written;
}

static void round_trip(const cJSON *json, cJSON *(*rewrite)(const cJSON *)) {
    _cleanup_json_ cJSON *first = rewrite(json), *stored = NULL;
    Error error;

    if (!first)
        return;

    _cleanup_free_ char *text = record_encode(first);
    ENSURE(record_decode(text, strlen(text), &stored, &error) == 0);
    _cleanup_json_ cJSON *second = rewrite(stored);
    ENSURE(second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_text(data, size);
    _cleanup_json_ cJSON *json = NULL;
    Error error;

    if (record_decode(text, size, &json, &error) < 0)
        json = json_parse(text, size);
    round_trip(json, rewrite_pod);
    round_trip(json, rewrite_node);
    return 0;
}
