/* Builds each object from libyaml's events. Its loader would hold a whole list, and has no limits. */
#include <yaml.h>

#include "agent/manifest/manifest-stream.h"
#include "agent/manifest/mapping.h"
#include "agent/manifest/yaml-scalar.h"

#define MERGE_KEY "<<"
#define MERGE_TAG "tag:yaml.org,2002:merge"

/* What has been taken of the limits. An alias is copied, so it counts each time that it is used. */
typedef struct Usage {
    size_t size, n_values;
} Usage;

typedef struct YamlReader {
    ManifestStream *stream;
    yaml_parser_t parser;
    yaml_event_t event;   /* the current one */
    size_t n_since_event; /* bytes that libyaml has taken for the next */
    Mapping anchors;      /* of the current document, by name */
    Usage anchors_usage;
} YamlReader;

static size_t current_line(const YamlReader *reader) {
    return reader->event.start_mark.line + 1;
}

static int on_read(void *userdata, unsigned char *buffer, size_t size, size_t *ret_size) {
    YamlReader *reader = userdata;
    ManifestStream *stream = reader->stream;

    *ret_size = stream_has_more(stream) ? MIN(size, stream->end - stream->start) : 0;
    memcpy(buffer, stream->buffer + stream->start, *ret_size);
    stream->start += *ret_size;
    reader->n_since_event += *ret_size;
    return stream->failure == 0 && reader->n_since_event <= MANIFEST_OBJECT_MAX;
}

static int refuse_syntax(const YamlReader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    const char *problem = string_or(parser->problem, "unreadable");

    if (reader->n_since_event > MANIFEST_OBJECT_MAX)
        return stream_check_limits(reader->stream, parser->mark.line + 1, reader->n_since_event, 0, 0);
    if (parser->error == YAML_READER_ERROR && reader->stream->failure == 0)
        return error_set(reader->stream->error, -EILSEQ, "%s: not UTF-8 text at byte %zu: %s", reader->stream->path,
                         parser->problem_offset, problem);

    bool is_at_tab = parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t';
    return stream_refuse(reader->stream, parser->problem_mark.line + 1, "not valid YAML: %s",
                         is_at_tab ? "it is indented with a tab, and YAML takes only spaces" : problem);
}

static int next_event(YamlReader *reader) {
    yaml_event_delete(&reader->event);
    reader->n_since_event = 0;
    return yaml_parser_parse(&reader->parser, &reader->event) ? 0 : refuse_syntax(reader);
}

static int charge(const YamlReader *reader, Usage *usage, size_t size, size_t depth) {
    usage->size += size;
    usage->n_values++;
    return stream_check_limits(reader->stream, current_line(reader), usage->size, usage->n_values, depth);
}

/* With U+FFFD for a NUL, which would cut the text short. The caller frees it. */
static char *scalar_text(const yaml_event_t *event) {
    char *text = xcalloc(event->data.scalar.length + 1, 3), *out = text;

    FOREACH(c, event->data.scalar.value, event->data.scalar.length)
        if (*c)
            *out++ = (char)*c;
        else
            out = stpcpy(out, "\xef\xbf\xbd");
    return text;
}

static const char *scalar_tag(const yaml_event_t *event) {
    return (const char *)event->data.scalar.tag;
}

/* Whether the scalar may be something other than a string. */
static bool is_typed(const yaml_event_t *event) {
    static const char *const tags[] = {YAML_NULL_TAG, YAML_BOOL_TAG, YAML_INT_TAG, YAML_FLOAT_TAG};

    if (scalar_tag(event))
        return string_index(tags, ELEMENTSOF(tags), scalar_tag(event)) >= 0;
    return event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

static cJSON *convert_scalar(const yaml_event_t *event) {
    _cleanup_free_ char *text = scalar_text(event);

    return is_typed(event) ? yaml_plain_scalar(text) : cJSON_CreateString(text);
}

static bool is_merge_key(const yaml_event_t *event) {
    return event->type == YAML_SCALAR_EVENT && streq((const char *)event->data.scalar.value, MERGE_KEY) &&
           (event->data.scalar.plain_implicit || streq(scalar_tag(event), MERGE_TAG));
}

static int check_size(const YamlReader *reader, const Mapping *mapping, size_t max, const char *what) {
    if (mapping->n_keys > max)
        return stream_refuse(reader->stream, current_line(reader), "there are more than %zu %s", max, what);
    return 0;
}

static int merge_mapping(const YamlReader *reader, Mapping *mapping, cJSON *source) {
    if (!cJSON_IsObject(source))
        return stream_refuse(reader->stream, current_line(reader), MERGE_KEY " takes a mapping, or a list of them");
    mapping_take_members(mapping, source);
    return 0;
}

/* For kubectl a merge replaces the keys that are written before it, though YAML's specification says otherwise. In a
 * list the first mapping wins, so that one is merged last. The sources are left empty. */
static int merge(const YamlReader *reader, Mapping *mapping, cJSON *sources) {
    if (!cJSON_IsArray(sources))
        return merge_mapping(reader, mapping, sources);

    cJSON *source = cJSON_GetArrayItem(sources, cJSON_GetArraySize(sources) - 1);
    int r = 0;

    for (; source && r >= 0; source = source == sources->child ? NULL : source->prev)
        r = merge_mapping(reader, mapping, source);
    return r;
}

/* NOLINTBEGIN(misc-no-recursion): the depth is limited */
static int charge_copy(const YamlReader *reader, Usage *usage, const cJSON *json, size_t depth) {
    int r =
        charge(reader, usage, strlen(string_or(json->string, "")) + strlen(string_or(json->valuestring, "")), depth);

    for (const cJSON *child = json->child; child && r >= 0; child = child->next)
        r = charge_copy(reader, usage, child, depth + 1);
    return r;
}

/* Each of the read functions begins at the first event of its node, and ends at the last. */
static int read_node(YamlReader *reader, Usage *usage, size_t depth, cJSON **ret);

static int read_alias(const YamlReader *reader, Usage *usage, size_t depth, cJSON **ret) {
    const char *name = (const char *)reader->event.data.alias.anchor;
    const cJSON *value = mapping_get(&reader->anchors, name);

    if (!value)
        return stream_refuse(reader->stream, current_line(reader), "not valid YAML: *%.80s has no anchor", name);
    int r = charge_copy(reader, usage, value, depth);
    if (r >= 0)
        *ret = cJSON_Duplicate(value, true);
    return r;
}

static int read_sequence(YamlReader *reader, Usage *usage, size_t depth, cJSON *array) {
    int r = 0;

    while ((r = next_event(reader)) >= 0 && reader->event.type != YAML_SEQUENCE_END_EVENT) {
        cJSON *item = NULL;

        r = read_node(reader, usage, depth + 1, &item);
        if (r < 0)
            break;
        cJSON_AddItemToArray(array, item);
    }
    return r;
}

static int read_items(YamlReader *reader) {
    int r = 0;

    stream_begin_items(reader->stream);
    while (r >= 0 && (r = next_event(reader)) >= 0 && reader->event.type != YAML_SEQUENCE_END_EVENT) {
        _cleanup_json_ cJSON *item = NULL;
        size_t line = current_line(reader);

        r = read_node(reader, &(Usage){0}, 1, &item);
        if (r >= 0)
            r = stream_take_item(reader->stream, item, line);
    }
    return r;
}

static int refuse_key(const YamlReader *reader) {
    return stream_refuse(reader->stream, current_line(reader), "a key must be text; is this an unrendered template?");
}

/* A key is a scalar like any other, but it does not count as a value. */
static int read_key(YamlReader *reader, Usage *usage, char **ret) {
    const yaml_event_t *event = &reader->event;
    _cleanup_json_ cJSON *json = NULL;
    Usage own = {0};

    if (event->type != YAML_SCALAR_EVENT && event->type != YAML_ALIAS_EVENT)
        return refuse_key(reader);
    int r = read_node(reader, &own, 0, &json);
    if (r < 0)
        return r;

    _cleanup_free_ char *key = yaml_key_text(json);
    if (!key)
        return refuse_key(reader);
    /* It would pass for a part of the key, and so hide that key and all below it. */
    if (strstr(key, "\xc2\xa0"))
        return stream_refuse(reader->stream, current_line(reader), "it holds a no-break space; use a plain space");
    usage->size += own.size;
    *ret = TAKE_PTR(key);
    return 0;
}

static int read_merge(YamlReader *reader, Usage *usage, size_t depth, Mapping *mapping) {
    _cleanup_json_ cJSON *sources = NULL;
    bool is_alias = reader->event.type == YAML_ALIAS_EVENT;

    int r = read_node(reader, usage, depth + 1, &sources);
    if (r < 0)
        return r;
    /* kubectl wants the list written out. */
    return is_alias ? merge_mapping(reader, mapping, sources) : merge(reader, mapping, sources);
}

static int read_member(YamlReader *reader, Usage *usage, size_t depth, Mapping *mapping) {
    _cleanup_free_ char *key = NULL;
    cJSON *value = NULL;
    bool merges = is_merge_key(&reader->event);

    int r = read_key(reader, usage, &key);
    if (r >= 0)
        r = next_event(reader);
    if (r < 0)
        return r;
    if (merges)
        return read_merge(reader, usage, depth, mapping);
    if (depth == 0 && reader->event.type == YAML_SEQUENCE_START_EVENT && stream_is_at_items(reader->stream, key))
        return read_items(reader);

    r = read_node(reader, usage, depth + 1, &value);
    if (r < 0)
        return r;
    mapping_set(mapping, key, value);
    return depth == 0 ? stream_note_member(reader->stream, value) : 0;
}

static int read_mapping(YamlReader *reader, Usage *usage, size_t depth, cJSON **ret) {
    _cleanup_(mapping_done) Mapping mapping = mapping_new();
    int r = 0;

    while (r >= 0 && (r = next_event(reader)) >= 0 && reader->event.type != YAML_MAPPING_END_EVENT) {
        r = read_member(reader, usage, depth, &mapping);
        if (r >= 0)
            r = check_size(reader, &mapping, MANIFEST_KEYS_MAX, "keys in a mapping");
    }
    if (r >= 0)
        *ret = TAKE_PTR(mapping.object);
    return r;
}

static int add_anchor(YamlReader *reader, const char *name, const cJSON *value) {
    reader->anchors_usage.size += strlen(name);

    int r = charge_copy(reader, &reader->anchors_usage, value, 0);
    if (r < 0)
        return r;
    mapping_set(&reader->anchors, name, cJSON_Duplicate(value, true));
    return check_size(reader, &reader->anchors, MANIFEST_ANCHORS_MAX, "anchors");
}

static int read_node(YamlReader *reader, Usage *usage, size_t depth, cJSON **ret) {
    const yaml_event_t *event = &reader->event;
    _cleanup_json_ cJSON *json = NULL;
    _cleanup_free_ char *anchor = NULL;

    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, usage, depth, ret);

    int r = charge(reader, usage, event->type == YAML_SCALAR_EVENT ? event->data.scalar.length : 0, depth);
    if (r < 0)
        return r;
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = xstrdup((const char *)event->data.scalar.anchor);
        json = convert_scalar(event);
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = xstrdup((const char *)event->data.sequence_start.anchor);
        json = cJSON_CreateArray();
        r = read_sequence(reader, usage, depth, json);
    } else {
        anchor = xstrdup((const char *)event->data.mapping_start.anchor);
        r = read_mapping(reader, usage, depth, &json);
    }

    if (r >= 0 && anchor)
        r = add_anchor(reader, anchor, json);
    if (r >= 0)
        *ret = TAKE_PTR(json);
    return r;
}
/* NOLINTEND(misc-no-recursion) */

static int read_document(YamlReader *reader) {
    _cleanup_json_ cJSON *document = NULL;

    int r = next_event(reader);
    if (r < 0)
        return r;

    size_t line = current_line(reader);
    reader->anchors = mapping_new();
    reader->anchors_usage = (Usage){0};
    r = read_node(reader, &(Usage){0}, 0, &document);
    mapping_done(&reader->anchors);
    /* A flaw that cuts the document short shows only at its end. */
    if (r >= 0)
        r = next_event(reader);
    return r < 0 || cJSON_IsNull(document) ? r : stream_take_document(reader->stream, document, line);
}

int stream_read_yaml(ManifestStream *stream) {
    YamlReader reader = {.stream = stream};
    int r = 0;

    if (!yaml_parser_initialize(&reader.parser))
        abort();
    yaml_parser_set_input(&reader.parser, on_read, &reader);
    while (r >= 0 && (r = next_event(&reader)) >= 0 && reader.event.type != YAML_STREAM_END_EVENT)
        if (reader.event.type == YAML_DOCUMENT_START_EVENT)
            r = read_document(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return r;
}
