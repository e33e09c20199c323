/* Between manifest.c, which knows files and lists, and the readers of the two syntaxes. */
#pragma once

#include "agent/base/spool.h"
#include "agent/manifest/container-logs.h"
#include "agent/manifest/manifest.h"

/* What is known of the document that is being read. */
typedef struct ManifestDocument {
    char *kind; /* as far as it has been named */
    bool has_streamed_items;
    /* kubectl sorts the keys of YAML, so the kind of a PodList follows its items, which name none. Those wait for it.
     */
    bool awaits_kind;
    Spool spool;
    SpoolList waiting;
} ManifestDocument;

typedef struct ManifestStream {
    int fd;
    const char *path;
    const ManifestHandler *handler;
    Error *error;
    int failure; /* of the input, with its message in error; whatever a reader makes of the missing rest comes second */

    char buffer[64 * KIB];
    size_t start, end; /* of what has not been taken */
    uint64_t n_read;
    bool is_at_end;
    LogFilter logs;

    size_t n_documents;
    ManifestDocument document;
} ManifestStream;

/* Whether the buffer has bytes to take. It is filled if it has none. */
bool stream_has_more(ManifestStream *stream);
/* Sets the error, unless the input has failed, and gives a negative errno. Lines count from 1. */
int stream_refuse(ManifestStream *stream, size_t line, const char *format, ...) _printf_(3, 4);
/* What a reader has counted of one object. */
int stream_check_limits(ManifestStream *stream, size_t line, uint64_t size, size_t n_values, size_t depth);

/* For each member of a document that is not streamed, in order. */
int stream_note_member(ManifestStream *stream, const cJSON *member);
/* Whether an array under this key of the document is to be streamed. */
bool stream_is_at_items(const ManifestStream *stream, const char *key);
void stream_begin_items(ManifestStream *stream);
int stream_take_item(ManifestStream *stream, const cJSON *item, size_t line);
int stream_take_document(ManifestStream *stream, const cJSON *document, size_t line);

int stream_read_json(ManifestStream *stream);
int stream_read_yaml(ManifestStream *stream);
