/* A configuration is refused in one line that says where, or it can be applied and printed. */
#include "agent/config/config.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_text(data, size);
    _cleanup_(config_freep) Config *config = config_new();
    Error error;

    if (config_parse(config, "file", text, &error) < 0) {
        ENSURE(startswith(error.message, "file:") && !strpbrk(error.message, "\r\n\033"));
        return 0;
    }

    char namespace[] = "default";
    _cleanup_(policy_done) Policy policy = {0};
    policy_resolve(config->sections, config->n_sections, &(Pod){.ref.namespace = namespace}, &policy);
    free(config_format(config));
    return 0;
}
