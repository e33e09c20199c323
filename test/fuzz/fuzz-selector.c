/* A selector that is accepted is one that Kubernetes accepts, and never selects by nothing. */
#include "policy/model/selector.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_text(data, size);
    _cleanup_(selector_done) Selector selector = {0};
    _cleanup_(labels_done) Labels labels = {0};
    Error error;

    if (selector_parse(text, &selector, &error) < 0)
        return 0;
    ENSURE(selector.n > 0);
    FOREACH(requirement, selector.items, selector.n) {
        ENSURE(!requirement_flaw(requirement));
        labels_set(&labels, requirement->key, "7");
    }
    (void)selector_matches(&selector, &labels);
    return 0;
}
