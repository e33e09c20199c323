/* The kubelet's log quotes what probes and hooks print. What is taken from it is printable and bounded. */
#include "agent/runtime/node-log.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = xstrndup(size > 0 ? (const char *)data : "", size);
    NodeLogQuery query = {.namespace = "shop",
                          .pod = "web",
                          .uid = "uid",
                          .container = "app",
                          .id = size % 2 != 0 ? "id" : NULL,
                          .exited_usec = USEC_PER_DAY};
    _cleanup_(node_log_reader_done) NodeLogReader reader = {.query = &query};

    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n");

        node_log_read_kubelet(&reader, line, USEC_PER_HOUR);
        node_log_read_runtime(&reader, line, USEC_PER_HOUR);
    }

    const char *quote = string_or(reader.end.output, string_or(reader.mount_error, ""));
    ENSURE(strlen(quote) <= 5 * QUOTE_MAX);
    for (const char *p = quote; *p; p++)
        ENSURE((uint8_t)*p >= ' ' && *p != 0x7f);
    return 0;
}
