/* A watch or a list is cut into the same objects however it arrives, and each is decoded as a pod, a Node and quotas.
 */
#include "agent/kube/decode.h"
#include "agent/kube/node.h"
#include "agent/kube/quota.h"
#include "agent/kube/splitter.h"
#include "policy/config/policy.h"
#include "test/fuzz/fuzz.h"

/* Small, so that the fuzzer gets past it. */
#define ITEM_MAX (3 * KIB)

typedef struct Tally {
    bool decode;
    uint64_t hash;
} Tally;

static void decode_pod(const cJSON *object) {
    char yes[] = "yes";
    PolicySection allow_all = {.assignments = &(Assignment){KEY_ALLOW_ANNOTATIONS, yes, yes}, .n_assignments = 1};
    _cleanup_(pod_freep) Pod *pod = NULL;
    _cleanup_(policy_done) Policy policy = {0};
    Error error;

    if (pod_decode(object, &pod, &error) < 0)
        return;
    /* These become parts of paths and URLs. */
    const char *names[] = {pod->ref.namespace, pod->ref.name, pod->ref.uid, pod->ref.runtime_uid};
    FOREACH(name, names, ELEMENTSOF(names))
        ENSURE(**name && **name != '.' && !strpbrk(*name, "/?%# \n"));
    policy_resolve(&allow_all, 1, pod, &policy);
}

static void decode_node(const cJSON *object) {
    _cleanup_(node_freep) Node *node = NULL;
    Error error;

    if (node_decode(object, &node, &error) == 0)
        cJSON_Delete(node_patch_release(node));
}

/* The object stands for the list and for the pod. */
static void judge_quotas(const cJSON *object) {
    _cleanup_free_ char *obstacle = NULL;
    QuotaVerdict verdict = quotas_judge(object, object, &obstacle);

    ENSURE((verdict == QUOTA_HAS_ROOM) == !obstacle);
}

static void on_item(void *userdata, char *text, size_t size) {
    Tally *tally = userdata;

    ENSURE(size <= ITEM_MAX);
    tally->hash = tally->hash * 31 + string_hash(text) + size + 1;
    if (!text || !tally->decode)
        return;

    _cleanup_json_ cJSON *json = json_parse(text, size);
    const cJSON *object = json_get(json, "object") ? json_get(json, "object") : json;
    decode_pod(object);
    decode_node(object);
    judge_quotas(object);
}

static uint64_t split(size_t item_depth, const char *data, size_t size, size_t piece) {
    Tally tally = {.decode = piece == size};
    _cleanup_(splitter_reset) Splitter splitter = {item_depth, ITEM_MAX, .item = on_item, .userdata = &tally};

    for (size_t done = 0; done < size; done += piece)
        splitter_feed(&splitter, data + done, MIN(piece, size - done));
    return tally.hash ^ string_hash(splitter.rest.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;

    for (size_t item_depth = 0; item_depth <= 2; item_depth += 2)
        ENSURE(split(item_depth, text, size, size) == split(item_depth, text, size, 1 + size % 17));
    return 0;
}
