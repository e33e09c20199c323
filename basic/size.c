#include "basic/size.h"

#include <stdio.h>

#include "basic/text.h"

static const char *const prefixes[] = {"", "K", "M", "G", "T"};

static uint64_t unit_size(size_t index) {
    return UINT64_C(1) << 10 * index;
}

bool size_parse(const char *text, uint64_t *ret) {
    _cleanup_free_ char *digits = xstrndup(text, strspn(text, DIGITS));
    const char *unit = text + strlen(digits);
    int64_t number = 0;

    if (!text_to_int64(digits, &number))
        return false;
    unit += strspn(unit, " ");
    for (size_t i = 0; i < ELEMENTSOF(prefixes); i++) {
        const char *rest = startswith(unit, prefixes[i]);

        if (!streq(rest, "") && (i == 0 || (!streq(rest, "i") && !streq(rest, "iB"))))
            continue;
        if ((uint64_t)number > INT64_MAX / unit_size(i))
            return false;
        *ret = (uint64_t)number * unit_size(i);
        return true;
    }
    return false;
}

SizeText size_format_exact(uint64_t bytes) {
    SizeText size;
    size_t i = 0;

    while (bytes != 0 && i + 1 < ELEMENTSOF(prefixes) && bytes % unit_size(i + 1) == 0)
        i++;
    (void)snprintf(size.text, sizeof size.text, "%" PRIu64 "%s", bytes / unit_size(i), prefixes[i]);
    return size;
}

SizeText size_format(uint64_t bytes) {
    SizeText size;
    size_t i = 1;

    while (i + 1 < ELEMENTSOF(prefixes) && bytes >= unit_size(i + 1))
        i++;
    (void)snprintf(size.text, sizeof size.text, "%.*f %siB", i > 1 && bytes % unit_size(i) != 0,
                   (double)bytes / (double)unit_size(i), prefixes[i]);
    return size;
}
