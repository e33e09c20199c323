#include "agent/kube/authority.h"

#include <unistd.h>

#include "agent/kube/pem.h"
#include "basic/text.h"

static const char *const stores[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Flatcar, Container-Optimized OS */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* RHEL 9, Amazon Linux, Azure Linux */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* RHEL 10, Fedora */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
};

/* A distribution's libcurl does. The one that is linked into the portable program cannot. */
static bool libcurl_knows_store(void) {
    const curl_version_info_data *libcurl = curl_version_info(CURLVERSION_NOW);

    return libcurl->cainfo || libcurl->capath;
}

static const char *find_store(void) {
    for (size_t i = 0; i < ELEMENTSOF(stores); i++)
        if (access(stores[i], R_OK) == 0)
            return stores[i];
    return NULL;
}

int authority_check(const char *pem, Error *error) {
    if (pem && !pem_has_certificate(pem))
        return error_set(error, -EINVAL, "the certificate-authority is not a PEM certificate");
    if (!pem && !libcurl_knows_store() && !find_store())
        return error_set(error, -EINVAL,
                         "there is no certificate-authority, and this node has no certificate store such as %s or %s",
                         stores[0], stores[1]);
    return 0;
}

void authority_apply(const char *pem, CURL *curl) {
    if (!pem) {
        if (!libcurl_knows_store())
            (void)curl_easy_setopt(curl, CURLOPT_CAINFO, find_store());
        return;
    }

    struct curl_blob blob = {.data = (void *)pem, .len = strlen(pem), .flags = CURL_BLOB_COPY};
    (void)curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
    (void)curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    /* Only memory can be lacking. Going on would mean trusting other authorities. */
    if (curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob) != CURLE_OK)
        abort();
}
