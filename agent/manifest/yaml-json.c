#include "agent/manifest/yaml-json.h"

#include <yaml.h>

/* Aliases are copied, so they count towards the limits each time that they are used. */
#define EXPANDED_MAX (4 * MIB)

typedef struct Reader {
    const char *path, *text;
    yaml_document_t document;
    size_t n_values, size;
    Error *error;
} Reader;

static int refuse(const Reader *reader, yaml_mark_t mark, const char *why) {
    return error_set(reader->error, -EINVAL, "%s:%zu: %s", reader->path, mark.line + 1, why);
}

static bool is_indented_with_tab(const char *text, size_t line) {
    for (; text && line > 0; line--)
        text = startswith(strchr(text, '\n'), "\n");
    return text && text[strspn(text, " ")] == '\t';
}

static int refuse_syntax(const Reader *reader, const yaml_parser_t *parser) {
    const char *problem = string_or(parser->problem, "unreadable");

    if (parser->error == YAML_READER_ERROR)
        return error_set(reader->error, -EINVAL, "%s: not YAML at byte %zu: %s", reader->path, parser->problem_offset,
                         problem);
    if (is_indented_with_tab(reader->text, parser->problem_mark.line))
        return refuse(reader, parser->problem_mark, "the line is indented with a tab; YAML takes only spaces");

    const char *hint = strstr(reader->text, "\xc2\xa0") ? "; the file holds a no-break space (U+00A0)" : "";
    _cleanup_free_ char *why = xasprintf("not YAML: %s%s", problem, hint);
    return refuse(reader, parser->problem_mark, why);
}

static void parser_open(yaml_parser_t *parser, const char *text) {
    if (!yaml_parser_initialize(parser))
        abort();
    yaml_parser_set_input_string(parser, (const unsigned char *)text, strlen(text));
}

/* libyaml's loader has no limits of its own, and takes quadratic time over nesting and anchors. */
static int check_shape(const Reader *reader) {
    _cleanup_(yaml_parser_delete) yaml_parser_t parser;
    size_t depth = 0;

    parser_open(&parser, reader->text);
    for (size_t n = 0;; n++) {
        _cleanup_(yaml_event_delete) yaml_event_t event = {0};

        if (!yaml_parser_parse(&parser, &event))
            return refuse_syntax(reader, &parser);
        if (event.type == YAML_DOCUMENT_END_EVENT || event.type == YAML_STREAM_END_EVENT)
            return 0;
        depth += event.type == YAML_MAPPING_START_EVENT || event.type == YAML_SEQUENCE_START_EVENT;
        depth -= event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT;
        if (depth > YAML_DEPTH_MAX)
            return refuse(reader, event.start_mark, "it is nested too deeply");
        if (n > YAML_VALUES_MAX)
            return refuse(reader, event.start_mark, "it has too many values");
    }
}

static cJSON *convert_scalar(const yaml_node_t *node) {
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    const char *text = (const char *)node->data.scalar.value;

    if (node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && string_index(nulls, ELEMENTSOF(nulls), text) >= 0)
        return cJSON_CreateNull();
    return cJSON_CreateString(text);
}

/* NOLINTBEGIN(misc-no-recursion): the depth is limited */
static int convert(Reader *reader, int index, unsigned depth, cJSON **ret);

static int convert_items(Reader *reader, const yaml_node_t *node, unsigned depth, cJSON *array) {
    for (const int *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++) {
        cJSON *value = NULL;
        int r = convert(reader, *item, depth, &value);

        if (r < 0)
            return r;
        cJSON_AddItemToArray(array, value);
    }
    return 0;
}

static int convert_pairs(Reader *reader, const yaml_node_t *node, unsigned depth, cJSON *object) {
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++) {
        yaml_mark_t mark = yaml_document_get_node(&reader->document, pair->key)->start_mark;
        _cleanup_json_ cJSON *key = NULL;
        cJSON *value = NULL;
        int r = convert(reader, pair->key, depth, &key);

        if (r < 0)
            return r;
        const char *name = cJSON_GetStringValue(key);
        if (!name)
            return refuse(reader, mark, "a key must be text");
        if (streq(name, "<<"))
            return refuse(reader, mark, "merge keys (<<) are not supported; write the fields out");
        r = convert(reader, pair->value, depth, &value);
        if (r < 0)
            return r;
        /* The last one wins, as it does for the kubelet. */
        cJSON_DeleteItemFromObjectCaseSensitive(object, name);
        cJSON_AddItemToObject(object, name, value);
    }
    return 0;
}

static int convert(Reader *reader, int index, unsigned depth, cJSON **ret) {
    const yaml_node_t *node = yaml_document_get_node(&reader->document, index);

    reader->size += node->type == YAML_SCALAR_NODE ? node->data.scalar.length : 0;
    if (depth > YAML_DEPTH_MAX || ++reader->n_values > YAML_VALUES_MAX || reader->size > EXPANDED_MAX)
        return refuse(reader, node->start_mark, "its aliases expand too far");
    if (node->type == YAML_SCALAR_NODE) {
        *ret = convert_scalar(node);
        return 0;
    }

    bool is_list = node->type == YAML_SEQUENCE_NODE;
    _cleanup_json_ cJSON *json = is_list ? cJSON_CreateArray() : cJSON_CreateObject();
    int r = is_list ? convert_items(reader, node, depth + 1, json) : convert_pairs(reader, node, depth + 1, json);
    if (r >= 0)
        *ret = TAKE_PTR(json);
    return r;
}
/* NOLINTEND(misc-no-recursion) */

int yaml_to_json(const char *path, const char *text, cJSON **ret, Error *error) {
    _cleanup_(yaml_parser_delete) yaml_parser_t parser;
    Reader reader = {.path = path, .text = text, .error = error};

    parser_open(&parser, text);
    int r = check_shape(&reader);
    if (r < 0)
        return r;
    if (!yaml_parser_load(&parser, &reader.document))
        return refuse_syntax(&reader, &parser);

    if (yaml_document_get_root_node(&reader.document))
        r = convert(&reader, 1, 0, ret);
    else
        r = error_set(error, -EINVAL, "%s: it is empty", path);
    yaml_document_delete(&reader.document);
    return r;
}
