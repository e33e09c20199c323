/* What an exec plugin prints is refused, or is a credential with an expiry. */
#include "agent/kube/plugin.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_text(data, size);
    _cleanup_(identity_done) Identity identity = {0};
    usec_t expiry = 0;
    Error error;

    if (plugin_decode(text, "client.authentication.k8s.io/v1", &identity, &expiry, &error) == 0)
        ENSURE(identity.certificate || (expiry > 0 && *identity.token && !strpbrk(identity.token, "\r\n")));
    return 0;
}
