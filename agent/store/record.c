#include "agent/store/record.h"

#include <openssl/evp.h>

#include "agent/base/file.h"
#include "agent/store/migrate.h"
#include "basic/text.h"

#define MAGIC "podmend-state "

typedef struct Checksum {
    char hex[65];
} Checksum;

static Checksum checksum(const char *text, size_t size) {
    static EVP_MD *sha256;
    uint8_t digest[EVP_MAX_MD_SIZE];
    Checksum sum = {0};

    /* EVP_sha256() would have OpenSSL look the algorithm up each time, which takes longer than the sum. */
    if (!sha256)
        sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    if (!sha256 || !EVP_Digest(text, size, digest, NULL, sha256, NULL))
        abort();
    for (size_t i = 0; i < sizeof sum.hex - 1; i++)
        sum.hex[i] = (DIGITS "abcdef")[i % 2 == 0 ? digest[i / 2] >> 4 : digest[i / 2] & 0xf];
    return sum;
}

char *record_encode(const cJSON *json) {
    _cleanup_free_ char *printed = json_print(json), *body = xasprintf("%s\n", printed);

    return xasprintf(MAGIC "%d %s\n%s", RECORD_VERSION, checksum(body, strlen(body)).hex, body);
}

int record_decode(char *text, size_t size, cJSON **ret, Error *error) {
    char *newline = memchr(text, '\n', size);
    _cleanup_free_ char *header = xstrndup(text, newline ? (size_t)(newline - text) : size);
    const char *number = startswith(header, MAGIC);
    size_t digits = number ? strspn(number, DIGITS) : 0;

    if (digits == 0)
        return error_set(error, -EBADMSG, "it has no header");

    /* Only the start of the header is promised to stay as it is. */
    unsigned long long version = strtoull(number, NULL, 10);
    if (version > RECORD_VERSION)
        return error_set(error, -EPROTONOSUPPORT, "it has the newer format %llu, and this podmend reads up to %d",
                         version, RECORD_VERSION);
    if (version == 0 || !newline || number[digits] != ' ')
        return error_set(error, -EBADMSG, "its header is damaged");

    size_t body_size = size - (size_t)(newline + 1 - text);
    if (!streq(number + digits + 1, checksum(newline + 1, body_size).hex))
        return error_set(error, -EBADMSG, "its checksum is wrong");

    _cleanup_json_ cJSON *json = json_parse(newline + 1, body_size);
    if (!cJSON_IsObject(json))
        return error_set(error, -EBADMSG, "it holds no JSON object");
    if (version == 1)
        migrate_from_version_1(json);
    if (version == 3)
        migrate_from_version_3(json);
    *ret = TAKE_PTR(json);
    return 0;
}

int record_read(const char *path, cJSON **ret, Error *error) {
    _cleanup_free_ char *text = NULL;
    size_t size = 0;

    int r = file_read(path, RECORD_MAX, &text, &size, error);
    if (r < 0)
        return r == -EFBIG ? -EBADMSG : r;

    r = record_decode(text, size, ret, error);
    return r < 0 ? error_set(error, r, "%s: %s", path, error->message) : 0;
}
