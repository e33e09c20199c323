/* Cuts a stream of JSON into its objects without parsing them, so that a list needs memory for one item at a time and
 * one object that is too large costs only itself. */
#pragma once

#include "basic/base.h"

typedef struct Buffer {
    char *data;
    size_t size, capacity;
    bool overflowed;
} Buffer;

/* Set the first four members, and zero the rest. */
typedef struct Splitter {
    size_t item_depth; /* 0 for the events of a watch; 2 for the items of a list */
    size_t max;        /* of an item, and of what is around the items */
    /* text is NULL for an item past the limit. The handler may change it, and must not free the splitter. */
    void (*item)(void *userdata, char *text, size_t size);
    void *userdata;

    size_t depth;
    bool in_item, in_string, escaped, in_array;
    Buffer current;
    Buffer rest; /* of a list: the document with 0 in place of each item */
} Splitter;

void splitter_feed(Splitter *splitter, const char *data, size_t size);
/* Frees the buffers, and makes it ready for another stream. */
void splitter_reset(Splitter *splitter);
