/* Between manifest.c, which knows files and lists, and the readers of the two syntaxes. */
#pragma once

#include "agent/manifest/manifest.h"

typedef struct ManifestStream {
    int fd;
    const char *path;
    const ManifestHandler *handler;
    Error *error;
    int failure; /* of the input, with its message in error; whatever a reader makes of the missing rest comes second */

    char buffer[64 * KIB];
    size_t start, end; /* of what has not been taken */
    uint64_t n_read;

    size_t n_documents;
    bool has_streamed_items, has_guessed_kind; /* in the current document */
} ManifestStream;

/* Whether the buffer has bytes to take. It is filled if it has none. */
bool stream_has_more(ManifestStream *stream);
/* Sets the error, unless the input has failed, and gives a negative errno. Lines count from 1. */
int stream_refuse(ManifestStream *stream, size_t line, const char *format, ...) _printf_(3, 4);
/* What a reader has counted of one object. */
int stream_check_limits(ManifestStream *stream, size_t line, uint64_t size, size_t n_values, size_t depth);

/* head holds the members of the document that have been read so far. */
bool stream_is_at_items(const cJSON *head, const char *key);
int stream_take_item(ManifestStream *stream, const cJSON *head, const cJSON *item, size_t line);
int stream_take_document(ManifestStream *stream, const cJSON *document, size_t line);

int stream_read_json(ManifestStream *stream);
int stream_read_yaml(ManifestStream *stream);
