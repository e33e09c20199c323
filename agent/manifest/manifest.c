#include <fcntl.h>

#include "agent/base/file.h"
#include "agent/manifest/manifest-stream.h"
#include "basic/text.h"

#define LIST_SUFFIX "List"
#define UTF8_BOM "\xef\xbb\xbf"

static int fill(ManifestStream *stream) {
    const char *path = stream->path;

    stream->start = stream->end = 0;
    for (ssize_t n = 1; n > 0 && stream->end < sizeof stream->buffer; stream->end += (size_t)n) {
        n = TEMP_FAILURE_RETRY(read(stream->fd, stream->buffer + stream->end, sizeof stream->buffer - stream->end));
        if (n < 0)
            return error_set(stream->error, -EIO, "cannot read %s: %s", path, strerror(errno));
    }

    bool is_first = stream->n_read == 0 && stream->end >= 2;
    if (is_first && (memcmp(stream->buffer, "\xff\xfe", 2) == 0 || memcmp(stream->buffer, "\xfe\xff", 2) == 0))
        return error_set(stream->error, -EILSEQ, "%s is UTF-16; save it as UTF-8", path);
    if (memchr(stream->buffer, 0, stream->end))
        return error_set(stream->error, -EILSEQ, "%s holds a NUL byte, so it is not UTF-8 text", path);
    if (is_first && memcmp(stream->buffer, UTF8_BOM, strlen(UTF8_BOM)) == 0)
        stream->start = strlen(UTF8_BOM);

    stream->n_read += stream->end;
    if (stream->n_read > MANIFEST_FILE_MAX)
        return error_set(stream->error, -EFBIG, "%s is larger than the limit of %" PRIu64 " MiB", path,
                         MANIFEST_FILE_MAX / MIB);
    return 0;
}

bool stream_has_more(ManifestStream *stream) {
    if (stream->failure == 0 && stream->start == stream->end)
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

bool stream_is_at_items(const cJSON *head, const char *key) {
    return streq(key, "items") && (!json_string(head, "kind") || is_list_kind(json_string(head, "kind")));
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

int stream_take_item(ManifestStream *stream, const cJSON *head, const cJSON *item, size_t line) {
    const char *list_kind = json_string(head, "kind");
    _cleanup_free_ char *kind = list_kind ? kind_of_items(list_kind) : xstrdup(stream->handler->usual_kind);

    stream->has_guessed_kind |= !list_kind && isempty(json_string(item, "kind"));
    return hand_over(stream, kind, item, line);
}

static int end_list(ManifestStream *stream, const char *kind, size_t line) {
    if (!is_list_kind(kind))
        return stream_refuse(stream, line, "the document has \"items\" but not \"kind: List\"; is it cut short?");

    _cleanup_free_ char *item_kind = kind_of_items(kind);
    if (stream->has_guessed_kind && !streq(item_kind, stream->handler->usual_kind))
        return stream_refuse(stream, line, "an item of this %.64s does not name its kind", kind);
    stream->has_streamed_items = stream->has_guessed_kind = false;
    return 0;
}

int stream_take_document(ManifestStream *stream, const cJSON *document, size_t line) {
    const char *kind = json_string(document, "kind");

    stream->n_documents++;
    if (stream->has_streamed_items)
        return end_list(stream, kind, line);
    /* Go writes null for an empty array. A custom kind may end in List without being one. */
    if (is_list_kind(kind) && cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(document, "items")))
        return 0;
    if (streq(kind, LIST_SUFFIX) && !cJSON_IsArray(json_get(document, "items")))
        return error_set(stream->error, -EBADMSG, "%s: the list has no array \"items\" (line %zu)", stream->path, line);
    return hand_over(stream, NULL, document, line);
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
