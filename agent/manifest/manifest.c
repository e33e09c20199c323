#include <fcntl.h>

#include "agent/base/file.h"
#include "agent/manifest/manifest-stream.h"
#include "basic/text.h"

#define LIST_SUFFIX "List"
#define UTF8_BOM "\xef\xbb\xbf"

/* Fills the buffer, unless the file ends first. */
static int read_piece(ManifestStream *stream) {
    stream->start = 0;
    stream->end = log_filter_resume(&stream->logs, stream->buffer);
    while (!stream->is_at_end && stream->end < sizeof stream->buffer) {
        ssize_t n =
            TEMP_FAILURE_RETRY(read(stream->fd, stream->buffer + stream->end, sizeof stream->buffer - stream->end));

        if (n < 0)
            return error_set(stream->error, -EIO, "cannot read %s: %s", stream->path, strerror(errno));
        stream->is_at_end = n == 0;
        stream->end += (size_t)n;
        stream->n_read += (size_t)n;
    }
    if (stream->n_read > MANIFEST_FILE_MAX)
        return error_set(stream->error, -EFBIG, "%s is larger than the limit of %" PRIu64 " MiB", stream->path,
                         MANIFEST_FILE_MAX / MIB);
    return 0;
}

static bool buffer_starts_with(const ManifestStream *stream, const char *bytes) {
    return stream->end >= strlen(bytes) && memcmp(stream->buffer, bytes, strlen(bytes)) == 0;
}

static int fill(ManifestStream *stream) {
    const char *path = stream->path;
    bool is_first = stream->n_read == 0;

    int r = read_piece(stream);
    if (r < 0)
        return r;
    stream->end = log_filter_apply(&stream->logs, stream->buffer, stream->end, stream->is_at_end);

    if (is_first && (buffer_starts_with(stream, "\xff\xfe") || buffer_starts_with(stream, "\xfe\xff")))
        return error_set(stream->error, -EILSEQ, "%s is UTF-16; save it as UTF-8", path);
    if (memchr(stream->buffer, 0, stream->end))
        return error_set(stream->error, -EILSEQ, "%s holds a NUL byte, so it is not UTF-8 text", path);
    if (stream->is_at_end && log_filter_is_in_log(&stream->logs))
        return error_set(stream->error, -EBADMSG, "%s ends within a container's log; is it cut short?", path);
    if (is_first && buffer_starts_with(stream, UTF8_BOM))
        stream->start = strlen(UTF8_BOM);
    return 0;
}

bool stream_has_more(ManifestStream *stream) {
    while (stream->failure == 0 && stream->start == stream->end && !stream->is_at_end)
        stream->failure = fill(stream);
    return stream->failure == 0 && stream->start < stream->end;
}

int stream_refuse(ManifestStream *stream, size_t line, const char *format, ...) {
    va_list arguments;

    if (stream->failure < 0)
        return stream->failure;
    va_start(arguments, format);
    _cleanup_free_ char *why = xvasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *escaped = text_escape(why, sizeof stream->error->message);
    return error_set(stream->error, -EBADMSG, "%s:%zu: %s", stream->path, line, escaped);
}

int stream_check_limits(ManifestStream *stream, size_t line, uint64_t size, size_t n_values, size_t depth) {
    if (size > MANIFEST_OBJECT_MAX)
        return stream_refuse(stream, line, "an object is larger than the limit of %zu MiB", MANIFEST_OBJECT_MAX / MIB);
    if (n_values > MANIFEST_VALUES_MAX)
        return stream_refuse(stream, line, "an object has more than %d values", MANIFEST_VALUES_MAX);
    if (depth > MANIFEST_DEPTH_MAX)
        return stream_refuse(stream, line, "an object is nested more than %d levels deep", MANIFEST_DEPTH_MAX);
    return 0;
}

static bool is_list_kind(const char *kind) {
    return kind && endswith(kind, LIST_SUFFIX);
}

/* "Pod" for a PodList, and NULL for a List. The caller frees it. */
static char *kind_of_items(const char *list_kind) {
    size_t length = strlen(list_kind) - strlen(LIST_SUFFIX);

    return length > 0 ? xstrndup(list_kind, length) : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static int hand_over(ManifestStream *stream, const char *implied_kind, const cJSON *object, size_t line) {
    const char *kind = string_or(json_string(object, "kind"), implied_kind);
    int r = 0;

    if (is_list_kind(kind) && cJSON_IsArray(json_get(object, "items"))) {
        _cleanup_free_ char *inner_kind = kind_of_items(kind);

        for (const cJSON *item = json_first(json_get(object, "items")); item && r >= 0; item = item->next)
            r = hand_over(stream, inner_kind, item, line);
        return r;
    }

    r = stream->handler->object(stream->handler->userdata, kind, object, stream->error);
    if (r >= 0)
        return 0;

    _cleanup_free_ char *escaped = text_escape(stream->error->message, sizeof stream->error->message);
    return error_set(stream->error, r, "%s: %s (line %zu)", stream->path, escaped, line);
}

static void document_done(ManifestDocument *document) {
    free(document->kind);
    spool_done(&document->spool);
    *document = (ManifestDocument){0};
}

bool stream_is_at_items(const ManifestStream *stream, const char *key) {
    return streq(key, "items") && (!stream->document.kind || is_list_kind(stream->document.kind));
}

void stream_begin_items(ManifestStream *stream) {
    stream->document.has_streamed_items = true;
    stream->document.awaits_kind = !stream->document.kind;
}

static int defer_item(ManifestStream *stream, const cJSON *item, size_t line) {
    _cleanup_json_ cJSON *entry = cJSON_CreateObject();

    json_add_int(entry, "line", (int64_t)line);
    cJSON_AddItemToObject(entry, "item", cJSON_Duplicate(item, true));

    int r = spool_append(&stream->document.spool, &stream->document.waiting, entry, stream->error);
    return r < 0 ? error_set(stream->error, r, "%s: %s", stream->path, stream->error->message) : 0;
}

static int hand_over_waiting_items(ManifestStream *stream, const char *list_kind) {
    ManifestDocument *document = &stream->document;
    _cleanup_free_ char *kind = kind_of_items(list_kind);
    int r = 0;

    document->awaits_kind = false;
    while (r >= 0 && document->waiting.n > 0) {
        _cleanup_json_ cJSON *entry = NULL;

        r = spool_take(&document->spool, &document->waiting, &entry, stream->error);
        if (r >= 0)
            r = hand_over(stream, kind, json_get(entry, "item"), (size_t)json_int(entry, "line", 0));
    }
    return r;
}

int stream_take_item(ManifestStream *stream, const cJSON *item, size_t line) {
    const ManifestDocument *document = &stream->document;

    /* Once one item waits, all do, so that they keep their order. */
    if (document->awaits_kind && (document->waiting.n > 0 || isempty(json_string(item, "kind"))))
        return defer_item(stream, item, line);

    _cleanup_free_ char *kind = document->kind ? kind_of_items(document->kind) : NULL;
    return hand_over(stream, kind, item, line);
}

/* Lists that were joined without a separator read as one document, and each kind belongs to its own items. */
int stream_note_member(ManifestStream *stream, const cJSON *member) {
    const char *kind = json_string(member, "");

    if (!streq(member->string, "kind"))
        return 0;
    if (stream->document.awaits_kind && is_list_kind(kind))
        return hand_over_waiting_items(stream, kind);
    string_set(&stream->document.kind, kind);
    return 0;
}

static int end_list(ManifestStream *stream, const char *kind, size_t line) {
    if (!kind)
        return stream_refuse(stream, line, "the document has \"items\" but not \"kind: List\"; is it cut short?");
    if (!is_list_kind(kind))
        return stream_refuse(stream, line, "the document has \"items\", but its kind \"%.64s\" is no list", kind);
    return hand_over_waiting_items(stream, kind);
}

static int end_document(ManifestStream *stream, const cJSON *document, size_t line) {
    const char *kind = json_string(document, "kind");

    if (stream->document.has_streamed_items)
        return end_list(stream, kind, line);
    /* Go writes null for an empty array. A custom kind may end in List without being one. */
    if (is_list_kind(kind) && cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(document, "items")))
        return 0;
    if (streq(kind, LIST_SUFFIX) && !cJSON_IsArray(json_get(document, "items")))
        return error_set(stream->error, -EBADMSG, "%s: the list has no array \"items\" (line %zu)", stream->path, line);
    return hand_over(stream, NULL, document, line);
}

int stream_take_document(ManifestStream *stream, const cJSON *document, size_t line) {
    int r = end_document(stream, document, line);

    stream->n_documents++;
    document_done(&stream->document);
    return r;
}

/* libyaml refuses some of JSON, such as the pair of escapes for an emoji. Only JSON starts with {" in practice. */
static bool starts_like_json(const ManifestStream *stream) {
    const char *expected = "{\"";

    for (size_t i = stream->start; i < stream->end && *expected; i++)
        if (stream->buffer[i] == *expected)
            expected++;
        else if (!strchr(WHITESPACE, stream->buffer[i]))
            return false;
    return !*expected;
}

int manifest_read_fd(int fd, const char *path, const ManifestHandler *handler, Error *error) {
    _cleanup_free_ char *shown = text_escape(path, 256);
    _cleanup_free_ ManifestStream *stream = NEW(ManifestStream);
    int r = 0;

    stream->fd = fd;
    stream->path = shown;
    stream->handler = handler;
    stream->error = error;
    if (stream_has_more(stream))
        r = starts_like_json(stream) ? stream_read_json(stream) : stream_read_yaml(stream);
    document_done(&stream->document);
    if (stream->failure < 0)
        return stream->failure;
    if (r >= 0 && stream->n_documents == 0)
        return error_set(error, -EBADMSG, "%s is empty", shown);
    return r;
}

int manifest_read(const char *path, const ManifestHandler *handler, Error *error) {
    _cleanup_free_ char *shown = text_escape(path, 256);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return error_set(error, -EIO, "cannot open %s: %s", shown, strerror(errno));
    return manifest_read_fd(fd, path, handler, error);
}
