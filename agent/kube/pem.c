#include "agent/kube/pem.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <time.h>

#include "basic/text.h"

#define TOKEN_SIZE_MAX (64 * KIB)

DEFINE_CLEANUP(BIO *, BIO_free)
DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)

char *base64_decode(const char *text) {
    _cleanup_free_ char *packed = xcalloc(strlen(text) + 1, 1);
    size_t n = 0;

    for (; *text; text++)
        if (!strchr(WHITESPACE, *text))
            packed[n++] = *text;

    /* The padding decodes to NULs, which end the string. */
    _cleanup_free_ char *decoded = xcalloc(n + 1, 1);
    if (n == 0 || EVP_DecodeBlock((uint8_t *)decoded, (const uint8_t *)packed, (int)n) < 0)
        return NULL;
    return TAKE_PTR(decoded);
}

char *base64_encode(const char *text) {
    size_t n = strlen(text);
    char *encoded = xcalloc(n / 3 + 2, 4);

    EVP_EncodeBlock((uint8_t *)encoded, (const uint8_t *)text, (int)n);
    return encoded;
}

/* Without this, OpenSSL would ask for one on the terminal. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int no_password(_unused_ char *buffer, _unused_ int size, _unused_ int writing, _unused_ void *userdata) {
    return -1;
}

/* These leave no error in OpenSSL's queue, where libcurl would take it for its own. */
static X509 *read_certificate(const char *text) {
    _cleanup_(BIO_freep) BIO *bio = BIO_new_mem_buf(text, -1);
    X509 *certificate = PEM_read_bio_X509(bio, NULL, no_password, NULL);

    ERR_clear_error();
    return certificate;
}

static EVP_PKEY *read_key(const char *text) {
    _cleanup_(BIO_freep) BIO *bio = BIO_new_mem_buf(text, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(bio, NULL, no_password, NULL);

    ERR_clear_error();
    return key;
}

static bool key_fits(const X509 *certificate, const EVP_PKEY *key) {
    bool fits = X509_check_private_key(certificate, key) == 1;

    ERR_clear_error();
    return fits;
}

bool pem_has_certificate(const char *text) {
    _cleanup_(X509_freep) X509 *certificate = read_certificate(text);

    return certificate;
}

static usec_t wall_time(const ASN1_TIME *time) {
    struct tm parts;
    time_t seconds = ASN1_TIME_to_tm(time, &parts) == 1 ? timegm(&parts) : 0;

    return (usec_t)MAX(seconds, 0) * USEC_PER_SEC;
}

static char *node_name_of(const X509 *certificate) {
    char common_name[320] = "";

    (void)X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, common_name,
                                    sizeof common_name);
    const char *name = startswith(common_name, "system:node:");
    return text_is_made_of(name, LOWERCASE DIGITS "-.", 253) ? xstrdup(name) : NULL;
}

static int check_certificate(Identity *identity, Error *error) {
    _cleanup_(X509_freep) X509 *certificate = read_certificate(identity->certificate);
    _cleanup_(EVP_PKEY_freep) EVP_PKEY *key = read_key(string_or(identity->key, ""));

    if (!certificate)
        return error_set(error, -EINVAL, "the client certificate is not a PEM certificate");
    if (!key)
        return error_set(error, -EINVAL, "the client key is not a PEM private key, or needs a password");
    if (!key_fits(certificate, key))
        return error_set(error, -EINVAL, "the client key does not belong to the client certificate");

    identity->node_name = node_name_of(certificate);
    identity->not_before_wall_usec = wall_time(X509_get0_notBefore(certificate));
    identity->not_after_wall_usec = wall_time(X509_get0_notAfter(certificate));
    return 0;
}

/* It goes into a header line. */
static int check_token(char *token, Error *error) {
    const char *stripped = text_strip(token);
    size_t length = strlen(stripped);

    memmove(token, stripped, length + 1);
    if (length == 0 || length > TOKEN_SIZE_MAX)
        return error_set(error, -EINVAL, "the token is empty, or longer than %zu bytes", TOKEN_SIZE_MAX);
    for (; *token; token++)
        if ((uint8_t)*token < ' ' || (uint8_t)*token > '~')
            return error_set(error, -EINVAL, "the token holds a line break or another byte that is not plain text");
    return 0;
}

int identity_check(Identity *identity, Error *error) {
    int r = identity->token ? check_token(identity->token, error) : 0;

    return r >= 0 && identity->certificate ? check_certificate(identity, error) : r;
}

void identity_done(Identity *identity) {
    free(identity->certificate);
    free(identity->key);
    free(identity->token);
    free(identity->node_name);
    *identity = (Identity){0};
}
