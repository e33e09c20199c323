/* The envelope of every state file: a line "podmend-state VERSION SHA256", then JSON, which the checksum covers. */
#pragma once

#include "agent/base/json.h"

#define RECORD_VERSION 4
#define RECORD_MAX (4 * MIB)

/* The caller frees the result. */
char *record_encode(const cJSON *json);
/* An older format comes back as the present one. Gives -EBADMSG for damage, and -EPROTONOSUPPORT for a newer format,
 * which must never be overwritten. */
int record_decode(char *text, size_t size, cJSON **ret, Error *error);
/* The same, and -ENOENT. */
int record_read(const char *path, cJSON **ret, Error *error);
