/* A mix-up of files must not read as "no pod is at risk". */
#include "agent/hold/survey-files.h"

#include "agent/kube/decode.h"
#include "agent/manifest/manifest.h"

void survey_files_done(SurveyFiles *files) {
    FOREACH(node, files->nodes, files->n_nodes)
        survey_done(&node->survey);
    free(files->nodes);
    spool_done(&files->spool);
}

static const char *name_of(const SavedNode *node) {
    return node->survey.node->name;
}

static int node_compare(const void *a, const void *b) {
    return strcmp(name_of(a), name_of(b));
}

static int name_compare(const void *name, const void *node) {
    return strcmp(name, name_of(node));
}

/* Picks the objects of one kind from a file. */
typedef struct Picker {
    const char *kind;
    int (*take)(SurveyFiles *files, const cJSON *json, Error *error);
    SurveyFiles *files;
    size_t n_taken;
    const char *other_kind; /* the first that was passed over */
} Picker;

static int on_object(void *userdata, const char *kind, const cJSON *json, Error *error) {
    /* What kubectl cluster-info dump prints. Any other kind, such as a misspelt one, may stand for a pod. */
    static const char *const dumped[] = {
        "Node", "Event", "ReplicationController", "Service", "DaemonSet", "Deployment", "ReplicaSet", "Pod"};
    Picker *picker = userdata;

    if (streq(kind, picker->kind)) {
        picker->n_taken++;
        return picker->take(picker->files, json, error);
    }

    int index = string_index(dumped, ELEMENTSOF(dumped), kind);
    if (index < 0)
        return error_set(error, -EBADMSG, "expected kind %s, found %.64s", picker->kind, string_or(kind, "none"));
    picker->other_kind = string_or(picker->other_kind, dumped[index]);
    return 0;
}

static int pick(Picker *picker, const char *path, Error *error) {
    int r = manifest_read(path, &(ManifestHandler){on_object, picker}, error);

    if (r >= 0 && picker->n_taken == 0 && picker->other_kind)
        return error_set(error, -EBADMSG, "%s: expected kind %s, found %s", path, picker->kind, picker->other_kind);
    return r;
}

static int take_node(SurveyFiles *files, const cJSON *json, Error *error) {
    Node *node = NULL;

    if (files->n_nodes == SURVEY_FILE_NODES_MAX)
        return error_set(error, -E2BIG, "there are more than %d Nodes", SURVEY_FILE_NODES_MAX);

    int r = node_decode(json, &node, error);
    if (r < 0)
        return r;
    APPEND(files->nodes, files->n_nodes)->survey.node = node;
    return 0;
}

static int read_nodes(SurveyFiles *files, const char *path, Error *error) {
    int r = pick(&(Picker){.kind = "Node", .take = take_node, .files = files}, path, error);
    if (r < 0)
        return r;
    if (files->n_nodes == 0)
        return error_set(error, -EBADMSG, "%s holds 0 Nodes; save them with kubectl get nodes -o json", path);

    qsort(files->nodes, files->n_nodes, sizeof *files->nodes, node_compare);
    for (size_t i = 1; i < files->n_nodes; i++)
        if (node_compare(&files->nodes[i - 1], &files->nodes[i]) == 0)
            return error_set(error, -EBADMSG, "%s holds 2 Nodes named %s", path, name_of(&files->nodes[i]));
    files->n_empty_nodes = files->n_nodes;
    return 0;
}

/* The pod is decoded now as well, so that a bad one is found with its line, and before any result is printed. */
static int spool_pod(SurveyFiles *files, SavedNode *node, const cJSON *json, Error *error) {
    _cleanup_(pod_freep) Pod *pod = NULL;

    int r = pod_decode(json, &pod, error);
    if (r < 0 || pod_phase_is_final(pod))
        return r;
    return spool_append(&files->spool, &node->spooled, json, error);
}

static int add_pod(SurveyFiles *files, const cJSON *json, Error *error) {
    const char *node_name = json_string(json, "spec.nodeName");

    if (!cJSON_IsObject(json_get(json, "spec")))
        return error_set(error, -EBADMSG, "it has no spec");
    if (isempty(node_name))
        return 0;

    SavedNode *node = bsearch(node_name, files->nodes, files->n_nodes, sizeof *files->nodes, name_compare);
    if (!node) {
        files->n_pods_elsewhere++;
        return 0;
    }
    if (node->survey.n_pods + node->spooled.n >= SURVEY_FILE_PODS_MAX)
        return error_set(error, -E2BIG, "the node has %d unfinished pods or more: %s", SURVEY_FILE_PODS_MAX, node_name);

    if (!node->has_pods)
        files->n_empty_nodes--;
    node->has_pods = true;
    return files->n_nodes == 1 ? survey_add_pod(&node->survey, json, error) : spool_pod(files, node, json, error);
}

static int take_pod(SurveyFiles *files, const cJSON *json, Error *error) {
    files->n_pods++;

    int r = add_pod(files, json, error);
    return r < 0 ? error_set(error, r, "pod number %zu: %s", files->n_pods, error->message) : 0;
}

int survey_files_read(SurveyFiles *files, const char *node_path, const char *pods_path, Error *error) {
    int r = read_nodes(files, node_path, error);
    if (r < 0)
        return r;

    r = pick(&(Picker){.kind = "Pod", .take = take_pod, .files = files}, pods_path, error);
    if (r < 0 || files->n_pods == 0 || files->n_empty_nodes < files->n_nodes)
        return r;
    if (files->n_nodes == 1)
        return error_set(error, -ENOENT, "no pod in %s is on node %s; are both files from the same cluster?", pods_path,
                         name_of(files->nodes));
    return error_set(error, -ENOENT, "no pod in %s is on a node in %s; are both files from the same cluster?",
                     pods_path, node_path);
}

int survey_files_take(SurveyFiles *files, SavedNode *node, Survey *ret, Error *error) {
    while (node->spooled.n > 0) {
        _cleanup_json_ cJSON *json = NULL;

        int r = spool_take(&files->spool, &node->spooled, &json, error);
        if (r >= 0)
            r = survey_add_pod(&node->survey, json, error);
        if (r < 0)
            return r;
    }
    *ret = node->survey;
    node->survey = (Survey){0};
    return 0;
}
