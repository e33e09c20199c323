/* POST requests that share one HTTP/2 connection to a Unix socket, on nghttp2 and the event loop.
 *
 * A request is never sent again here, not even one that the server has refused: whoever made it may have been told that
 * it was too late to recall it, and has to decide anew. */
#pragma once

#include "basic/base.h"

typedef struct Http2Connection Http2Connection;
typedef struct Http2Stream Http2Stream;

typedef struct Http2Request {
    const char *socket_path, *path, *content_type;
    const void *body; /* copied; not empty */
    size_t size;
    usec_t timeout_usec; /* 0 for none */

    /* All run later, from the loop. They may start and cancel requests, their own too. */
    void (*header)(void *userdata, const char *name, const char *value); /* also for trailers */
    void (*data)(void *userdata, const uint8_t *data, size_t size);
    /* failure is NULL where a whole reply came. Without `sent`, the server has got nothing of the body and never will,
     * or has said that it did not act on it. */
    void (*done)(void *userdata, const char *failure, bool sent);
    void *userdata;
} Http2Request;

/* *connection starts out NULL and holds the connection for as long as it takes new requests. */
void http2_start(Http2Stream **slot, Http2Connection **connection, const Http2Request *request);
/* The server is told. Other requests on the connection go on. */
void http2_cancel(Http2Stream **slot);
/* While this is false, http2_cancel() keeps all of the body from the server. */
bool http2_is_sent(const Http2Stream *stream);
/* The next request gets a new connection. This one is closed when its last request has ended. */
void http2_retire(Http2Connection **connection);
