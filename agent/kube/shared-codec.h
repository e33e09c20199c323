/* A shared record as a ConfigMap. Any node can write one, so it is untrusted input. */
#pragma once

#include "agent/base/json.h"
#include "policy/shared/shared.h"

/* Only a group has format 2, so that nodes of older releases go on sharing the limits, and keep out of its incidents.
 */
#define SHARED_FORMAT 2
#define SHARED_RECORD_MAX (384 * KIB)
#define SHARED_PATH "/api/v1/namespaces/" SHARED_NAMESPACE "/configmaps"
/* A hash of the name, so that one watch can select many records. */
#define LABEL_RECORD ANNOTATION_PREFIX "record"
/* In seconds since 1970, by the API server's clock. */
#define LABEL_EXPIRES ANNOTATION_PREFIX "expires"

/* version is the one to replace, or NULL for a new record. Watches see it only if it rings. The caller frees the
 * result.
 */
cJSON *shared_record_encode(const char *name, const char *version, const SharedRecord *record, bool rings);
/* Gives -EBADMSG for damage, and -EPROTONOSUPPORT for a newer format, which must never be overwritten. */
int shared_record_decode(const cJSON *config_map, SharedRecord *ret, Error *error);
/* The value of LABEL_RECORD. The caller frees it. */
char *shared_record_label(const char *name);
