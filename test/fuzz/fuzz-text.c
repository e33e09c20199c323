/* Escaped text has no control character, and nothing left to escape. The first byte is the limit. */
#include "basic/text.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;

    _cleanup_free_ char *text = fuzz_text(data + 1, size - 1), *once = text_escape(text, data[0]),
                        *twice = text_escape(once, strlen(once));
    ENSURE(streq(once, twice));
    for (const char *p = once; *p; p++)
        ENSURE((uint8_t)*p >= ' ' && *p != 0x7f);
    return 0;
}
