/* libcurl on the event loop. Handlers run outside of libcurl, so they may start and cancel transfers, their own too. */
#pragma once

#include <curl/curl.h>

#include "basic/base.h"

typedef struct Http Http;

typedef struct HttpReply {
    const char *failure; /* NULL where a whole reply came */
    bool sent;           /* the request, or some of it, has left the process */
    long status;
    const char *location; /* where a redirect leads, as a whole URL; or NULL */
    char *body;           /* what was not streamed, with a NUL after it; the handler may change it */
    size_t size;
    usec_t retry_after_usec;
    usec_t date_usec; /* by the server's clock, in whole seconds; 0 if it has not told */
} HttpReply;

typedef struct HttpRequest {
    CURL *curl;                 /* from http_prepare(); taken */
    struct curl_slist *headers; /* taken */
    usec_t timeout_usec;        /* 0 for none */
    size_t body_max;
    /* If set, takes the body of a 2xx reply as it comes. */
    void (*stream)(void *userdata, const char *data, size_t size);
    void (*done)(void *userdata, const HttpReply *reply);
    void *userdata;
} HttpRequest;

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
/* NULL where the URL has no such part. The caller frees it. */
char *url_part(CURLU *url, CURLUPart part);

CURL *http_prepare(void);
void http_add_header(struct curl_slist **headers, const char *format, ...) _printf_(2, 3);
void http_set_body(CURL *curl, const void *body, size_t size);

void http_start(Http **slot, const HttpRequest *request);
void http_cancel(Http **slot);
/* False while it is still connecting. */
bool http_is_sent(const Http *http);
/* Closes the connections that are kept for reuse. No transfer may be running. */
void http_shutdown(void);
