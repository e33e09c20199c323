/* A kubeconfig never leads to plain HTTP, nor its token to a second header. No file is opened and nothing is run. */
#include "agent/kube/pem.h"
#include "agent/kube/route.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_text(data, size);
    _cleanup_(kubeconfig_done) Kubeconfig kubeconfig = {0};
    _cleanup_(route_done) Route route = {0};
    Error error;

    if (kubeconfig_parse("/folder/file", text, &kubeconfig, &error) < 0 || route_plan(&kubeconfig, &route, &error) < 0)
        return 0;
    ENSURE(startswith(route.url, "https://") && !strpbrk(route.address, "\r\n"));

    _cleanup_(identity_done) Identity identity = {.certificate = xstrdup(kubeconfig.certificate.text),
                                                  .key = xstrdup(kubeconfig.key.text),
                                                  .token = xstrdup(kubeconfig.token.text)};
    if (identity_check(&identity, &error) == 0 && identity.token)
        ENSURE(!strpbrk(identity.token, "\r\n"));
    return 0;
}
