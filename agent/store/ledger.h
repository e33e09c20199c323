/* What the state files hold. There is one for the node and one per pod, so the cost of a change does not depend on the
 * number of pods. The folder is given so that tests can have their own. */
#pragma once

#include "agent/store/record.h"
#include "policy/state/delete-limiter.h"
#include "policy/state/history.h"

#define LEDGER_NODE_FILE "node"
#define LEDGER_PODS_DIR "pods"
#define LEDGER_PAUSE_FILE "paused" /* podmend is paused while it exists */

/* Places the timeline on the monotonic clock. */
typedef struct Epoch {
    char *boot_id;
    int64_t offset_usec;
    usec_t born_usec; /* when the ledger was begun */
} Epoch;

cJSON *ledger_encode_node(const Epoch *epoch, const DeleteLimiter *limiter);
cJSON *ledger_encode_pod(const PodRef *ref, const History *history);
/* These fill zeroed structs, which the caller frees whatever the result. */
int ledger_decode_node(const cJSON *json, Epoch *epoch, DeleteLimiter *limiter, Error *error);
int ledger_decode_pod(const cJSON *json, PodRef *ref, History *history, Error *error);

/* Every file is stamped as it is written, with the boot and the time on the timeline. */
void ledger_stamp(cJSON *json, const char *boot_id, usec_t now);
const char *ledger_stamp_boot_id(const cJSON *json);
usec_t ledger_stamp_usec(const cJSON *json);

/* The pod's file, relative to the folder. The caller frees it. */
char *ledger_pod_file(const PodRef *ref);
/* For commands: reads one pod's history, and changes nothing. */
int ledger_read_pod(const char *directory, const PodRef *ref, History *history, Error *error);
/* The same for each pod. Files that cannot be read are passed over: they are the daemon's to report. */
typedef void (*LedgerVisitor)(void *userdata, const PodRef *ref, const History *history);
int ledger_visit(const char *directory, LedgerVisitor visit, void *userdata, Error *error);
