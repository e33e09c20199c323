#include "agent/kube/splitter.h"

static void buffer_done(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}

static void buffer_add(Buffer *buffer, const char *data, size_t size, size_t max) {
    if (buffer->overflowed || size == 0)
        return;
    if (size > max - buffer->size) {
        buffer_done(buffer);
        buffer->overflowed = true;
        return;
    }
    if (buffer->size + size >= buffer->capacity) {
        buffer->capacity = MAX(buffer->size + size + 1, MIN(2 * buffer->capacity, max + 1));
        buffer->data = xrealloc(buffer->data, buffer->capacity);
    }
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = 0;
}

static void keep(Splitter *splitter, const char *data, size_t size) {
    if (splitter->in_item)
        buffer_add(&splitter->current, data, size, splitter->max);
    else if (splitter->item_depth > 0)
        buffer_add(&splitter->rest, data, size, splitter->max);
}

/* Returns whether the character belongs to a string. */
static bool track_string(Splitter *splitter, char c) {
    bool was_in_string = splitter->in_string;

    if (splitter->escaped)
        splitter->escaped = false;
    else if (was_in_string && c == '\\')
        splitter->escaped = true;
    else if (c == '"')
        splitter->in_string = !was_in_string;
    return was_in_string;
}

void splitter_feed(Splitter *splitter, const char *data, size_t size) {
    size_t kept = 0;

    for (size_t i = 0; i < size; i++) {
        char c = data[i];

        if (track_string(splitter, c))
            continue;

        if (c == '{' || c == '[') {
            if (splitter->depth + 1 == splitter->item_depth)
                splitter->in_array = c == '[';
            if (splitter->depth++ == splitter->item_depth && (splitter->in_array || splitter->item_depth == 0)) {
                keep(splitter, data + kept, i - kept);
                keep(splitter, "0", 1);
                kept = i;
                splitter->in_item = true;
            }
        } else if ((c == '}' || c == ']') && splitter->depth > 0 && --splitter->depth == splitter->item_depth &&
                   splitter->in_item) {
            keep(splitter, data + kept, i + 1 - kept);
            kept = i + 1;
            splitter->in_item = false;
            splitter->item(splitter->userdata, splitter->current.data, splitter->current.size);
            buffer_done(&splitter->current);
        }
    }
    if (size > kept)
        keep(splitter, data + kept, size - kept);
}

void splitter_reset(Splitter *splitter) {
    buffer_done(&splitter->current);
    buffer_done(&splitter->rest);
    *splitter = (Splitter){.item_depth = splitter->item_depth,
                           .max = splitter->max,
                           .item = splitter->item,
                           .userdata = splitter->userdata};
}
