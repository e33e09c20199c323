/* A span reads back as it is printed. */
#include "basic/timespan.h"
#include "test/fuzz/fuzz.h"

/* As with systemd, whole years are read only if one more would fit. */
#define READS_BACK_MAX (USEC_INFINITY - 2 * (366 * USEC_PER_DAY))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_text(data, size);
    usec_t span = 0, again = 0;

    if (timespan_parse(text, &span) < 0)
        return 0;
    if (timespan_parse(FORMAT_SPAN(span), &again) < 0)
        ENSURE(span > READS_BACK_MAX);
    else
        ENSURE(again == span);
    return 0;
}
