/* Writes batches of state files from a child process, so that a slow disk does not hold up the loop. The child stays:
 * a fork per batch would cost several times what the write does. */
#pragma once

#include "basic/labels.h"

typedef struct Writer Writer;

/* done() is called once per batch; failure is NULL if all of it is on disk. */
Writer *writer_new(void (*done)(void *userdata, const char *failure), void *userdata);
void writer_free(Writer *writer);

/* A batch maps file names to their text, which is empty for a removal. One is written at a time, in its order. */
void writer_begin(Writer *writer, const char *directory, const Labels *batch);
bool writer_is_busy(const Writer *writer);
/* Ends the child, with the batch written in part or not at all. done() is not called. */
void writer_cancel(Writer *writer);

/* The same in this process. */
int batch_write(const char *directory, const Labels *batch, Error *error);
