/* Walks over the members of each document and the items of a list, and has cJSON parse one of them at a time. */
#include "agent/manifest/manifest-stream.h"

#define END_OF_FILE (-1)

/* What an object has taken of the limits. */
typedef struct Usage {
    size_t size, n_values;
} Usage;

typedef struct JsonReader {
    ManifestStream *stream;
    size_t line;
    char *text; /* of the value that is being cut out */
    size_t size, capacity;
} JsonReader;

static int peek(const JsonReader *reader) {
    ManifestStream *stream = reader->stream;

    return stream->start < stream->end || stream_has_more(stream) ? (uint8_t)stream->buffer[stream->start]
                                                                  : END_OF_FILE;
}

static void advance(JsonReader *reader) {
    reader->line += reader->stream->buffer[reader->stream->start++] == '\n';
}

static bool is_space(int c) {
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static int peek_token(JsonReader *reader) {
    while (is_space(peek(reader)))
        advance(reader);
    return peek(reader);
}

static bool take(JsonReader *reader, char token) {
    if (peek_token(reader) != token)
        return false;
    advance(reader);
    return true;
}

static int refuse_token(const JsonReader *reader, const char *expected) {
    if (peek(reader) == END_OF_FILE)
        return stream_refuse(reader->stream, reader->line, "not valid JSON: the file is cut short");
    return stream_refuse(reader->stream, reader->line, "not valid JSON: expected %s", expected);
}

static void keep(JsonReader *reader, int c) {
    if (reader->size + 1 >= reader->capacity) {
        reader->capacity *= 2;
        reader->text = xrealloc(reader->text, reader->capacity);
    }
    reader->text[reader->size++] = (char)c;
    advance(reader);
}

/* Takes the text up to the end of one value, without checking it. */
static int cut_value(JsonReader *reader, Usage *usage) {
    bool in_string = false, escaped = false;
    size_t depth = 0, line = reader->line;

    reader->size = 0;
    for (int c = 0; (c = peek(reader)) != END_OF_FILE; keep(reader, c)) {
        if (++usage->size > MANIFEST_OBJECT_MAX || usage->n_values > MANIFEST_VALUES_MAX || depth > MANIFEST_DEPTH_MAX)
            return stream_check_limits(reader->stream, line, usage->size, usage->n_values, depth);
        if (in_string) {
            in_string = escaped || c != '"';
            escaped = !escaped && c == '\\';
            continue;
        }

        bool opens = c == '{' || c == '[', closes = c == '}' || c == ']';
        if (depth == 0 && (closes || c == ',' || c == ':' || is_space(c)))
            return reader->size > 0 ? 0 : refuse_token(reader, "a value");
        in_string = c == '"';
        depth = depth + opens - closes;
        usage->n_values += opens || c == ',';
    }
    return refuse_token(reader, "more");
}

static int refuse_value(const JsonReader *reader, size_t line) {
    const char *flaw = reader->text;

    reader->text[reader->size] = 0;
    cJSON_Delete(cJSON_ParseWithOpts(reader->text, &flaw, true));
    for (const char *c = reader->text; c < flaw; c++)
        line += *c == '\n';
    return stream_refuse(reader->stream, line, "not valid JSON");
}

static int read_value(JsonReader *reader, Usage *usage, cJSON **ret) {
    (void)peek_token(reader);

    size_t line = reader->line;
    int r = cut_value(reader, usage);
    if (r < 0)
        return r;
    usage->n_values++;
    *ret = json_parse(reader->text, reader->size);
    return *ret ? 0 : refuse_value(reader, line);
}

static int read_items(JsonReader *reader) {
    stream_begin_items(reader->stream);
    if (take(reader, ']'))
        return 0;

    do {
        _cleanup_json_ cJSON *item = NULL;

        (void)peek_token(reader);
        size_t line = reader->line;
        int r = read_value(reader, &(Usage){0}, &item);
        if (r >= 0)
            r = stream_take_item(reader->stream, item, line);
        if (r < 0)
            return r;
    } while (take(reader, ','));
    return take(reader, ']') ? 0 : refuse_token(reader, ", or ]");
}

static int read_member(JsonReader *reader, Usage *usage, cJSON *head) {
    _cleanup_json_ cJSON *key = NULL;
    cJSON *value = NULL;

    int r = peek_token(reader) == '"' ? read_value(reader, usage, &key) : refuse_token(reader, "a key in quotes");
    if (r < 0)
        return r;
    if (!take(reader, ':'))
        return refuse_token(reader, "a colon");

    const char *name = json_string(key, "");
    if (stream_is_at_items(reader->stream, name) && take(reader, '['))
        return read_items(reader);
    r = read_value(reader, usage, &value);
    if (r < 0)
        return r;
    cJSON_AddItemToObject(head, name, value);
    return stream_note_member(reader->stream, value);
}

static int read_document(JsonReader *reader) {
    _cleanup_json_ cJSON *head = cJSON_CreateObject();
    size_t line = reader->line;
    Usage usage = {0};

    if (!take(reader, '{'))
        return refuse_token(reader, "an object");
    if (peek_token(reader) != '}')
        do {
            int r = read_member(reader, &usage, head);
            if (r < 0)
                return r;
        } while (take(reader, ','));
    return take(reader, '}') ? stream_take_document(reader->stream, head, line) : refuse_token(reader, ", or }");
}

/* Scripts join JSON documents with YAML's separator too. */
static int skip_separator(JsonReader *reader) {
    for (size_t n = 0; n < strlen("---"); n++)
        if (!take(reader, '-'))
            return refuse_token(reader, "an object");
    return 0;
}

int stream_read_json(ManifestStream *stream) {
    JsonReader reader = {.stream = stream, .line = 1, .text = xcalloc(KIB, 1), .capacity = KIB};
    int r = 0;

    while (r >= 0 && peek_token(&reader) != END_OF_FILE)
        r = peek(&reader) == '-' ? skip_separator(&reader) : read_document(&reader);
    free(reader.text);
    return r;
}
