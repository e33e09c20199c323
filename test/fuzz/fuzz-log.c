/* Whatever a container logs, each line that is kept is printable and bounded. */
#include "agent/runtime/log-tail.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(strv_done) Strv lines = {0};
    size_t total = 0;

    log_parse((const char *)data, size, &lines);
    FOREACH(line, lines.items, lines.n) {
        ENSURE(strlen(*line) <= 5 * LOG_LINE_MAX);
        for (const char *p = *line; *p; p++)
            ENSURE((uint8_t)*p >= ' ' && *p != 0x7f);
    }

    log_trim(&lines, 5, 100);
    FOREACH(line, lines.items, lines.n)
        total += strlen(*line) + 1;
    ENSURE(lines.n <= 5 && total <= 100);
    return 0;
}
