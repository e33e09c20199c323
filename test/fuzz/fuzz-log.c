/* Whatever a container logs, each line that is kept is printable and bounded. */
#include "agent/runtime/log-tail.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(strv_done) Strv lines = {0};
    size_t total = 0;

    size_t burst = log_parse((const char *)data, size, &lines);
    FOREACH(line, lines.items, lines.n) {
        ENSURE(strlen(*line) <= 5 * LOG_LINE_MAX);
        for (const char *p = *line; *p; p++)
            ENSURE((uint8_t)*p >= ' ' && *p != 0x7f);
    }

    LogShare share = {5, 100};
    _cleanup_(strv_done) Strv kept = log_excerpt(&(LogTail){lines, log_find_dump(&lines, burst)}, share, share);
    FOREACH(line, kept.items, kept.n)
        total += strlen(*line) + 1;
    ENSURE(kept.n <= 2 * share.n_lines + 1 && total <= 2 * share.size + sizeof "[1048576 lines left out]");
    return 0;
}
