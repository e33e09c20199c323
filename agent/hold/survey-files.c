/* A survey from saved kubectl output. A mix-up of files must not read as "no pod is at risk". */
#include "agent/hold/survey.h"

#include "basic/text.h"

static size_t line_of_flaw(const char *text) {
    const char *end = text;
    size_t line = 1;

    cJSON_Delete(cJSON_ParseWithOpts(text, &end, true));
    for (const char *c = text; c < end; c++)
        line += *c == '\n';
    return line;
}

/* A list gives its items, and a single object an array of one. */
static int read_objects(const char *path, const char *kind, cJSON **ret, Error *error) {
    _cleanup_free_ char *text = NULL, *list_kind = xasprintf("%sList", kind);
    int r = file_read_text(path, SURVEY_FILE_MAX, &text, error);

    if (r < 0)
        return r;
    if (text[strspn(text, WHITESPACE)] == '\0')
        return error_set(error, -EBADMSG, "%s is empty", path);

    _cleanup_json_ cJSON *json = json_parse(text, strlen(text)), *items = NULL;
    if (!json)
        return error_set(error, -EBADMSG, "%s:%zu: not valid JSON; save the output of kubectl get -o json", path,
                         line_of_flaw(text));

    bool typed = streq(json_string(json, "kind"), list_kind);
    if (typed || streq(json_string(json, "kind"), "List")) {
        items = cJSON_DetachItemFromObjectCaseSensitive(json, "items");
        if (!cJSON_IsArray(items))
            return error_set(error, -EBADMSG, "%s: the list has no array \"items\"", path);
    } else {
        items = cJSON_CreateArray();
        cJSON_AddItemToArray(items, TAKE_PTR(json));
    }

    JSON_FOREACH(item, items) {
        const char *found = string_or(json_string(item, "kind"), typed ? kind : "");
        _cleanup_free_ char *shown = text_escape(found, 64);

        if (!streq(found, kind))
            return error_set(error, -EBADMSG, "%s: expected kind %s, found %s", path, kind, string_or(shown, "none"));
    }
    *ret = TAKE_PTR(items);
    return 0;
}

static int read_node(Survey *survey, const char *path, Error *error) {
    _cleanup_json_ cJSON *nodes = NULL;
    int r = read_objects(path, "Node", &nodes, error);

    if (r < 0)
        return r;
    if (cJSON_GetArraySize(nodes) != 1)
        return error_set(error, -EBADMSG, "%s holds %d Nodes; save one with kubectl get node NAME -o json", path,
                         cJSON_GetArraySize(nodes));
    r = node_decode(json_first(nodes), &survey->node, error);
    return r < 0 ? error_set(error, r, "%s: %s", path, error->message) : 0;
}

int survey_read_files(Survey *survey, const char *node_path, const char *pods_path, Error *error) {
    _cleanup_json_ cJSON *pods = NULL;
    size_t number = 0;
    int r = read_node(survey, node_path, error);

    if (r >= 0)
        r = read_objects(pods_path, "Pod", &pods, error);
    if (r < 0)
        return r;

    JSON_FOREACH(item, pods) {
        number++;
        r = cJSON_IsObject(json_get(item, "spec")) ? survey_add_pod(survey, item, error)
                                                   : error_set(error, -EBADMSG, "it has no spec");
        if (r < 0)
            return error_set(error, r, "%s: pod number %zu: %s", pods_path, number, error->message);
    }
    return 0;
}
