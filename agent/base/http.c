#include "agent/base/http.h"

#include <openssl/crypto.h>
#include <sys/queue.h>

#include "agent/base/loop.h"
#include "basic/text.h"

#define CONNECT_TIMEOUT_MSEC 10000L

struct Http {
    Http **slot; /* NULL once it is cancelled */
    HttpRequest request;
    char *buffer;
    size_t size;
    usec_t date_usec;
    char failure[CURL_ERROR_SIZE];
    bool too_large, finished, ready, dispatching;
    CURLcode result;
    TAILQ_ENTRY(Http) ready_link;
};

static struct {
    CURLM *multi;
    Timer timer;
    TAILQ_HEAD(, Http) ready; /* transfers with something for their handlers */
} driver;

static void mark_ready(Http *http) {
    if (!http->ready)
        TAILQ_INSERT_TAIL(&driver.ready, http, ready_link);
    http->ready = true;
}

static void http_free(Http *http) {
    if (http->ready)
        TAILQ_REMOVE(&driver.ready, http, ready_link);
    (void)curl_multi_remove_handle(driver.multi, http->request.curl);
    curl_easy_cleanup(http->request.curl);
    curl_slist_free_all(http->request.headers);
    free(http->buffer);
    free(http);
}

static long http_status(const Http *http) {
    long status = 0;

    (void)curl_easy_getinfo(http->request.curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool is_streaming(const Http *http) {
    return http->request.stream && http_status(http) / 100 == 2;
}

bool http_is_sent(const Http *http) {
    long size = 0;

    (void)curl_easy_getinfo(http->request.curl, CURLINFO_REQUEST_SIZE, &size);
    return size > 0;
}

static void finish(Http *http) {
    char *location = NULL;
    curl_off_t retry_after = 0;
    char empty[1] = "";

    (void)curl_easy_getinfo(http->request.curl, CURLINFO_RETRY_AFTER, &retry_after);
    (void)curl_easy_getinfo(http->request.curl, CURLINFO_REDIRECT_URL, &location);
    HttpReply reply = {
        .sent = http_is_sent(http),
        .status = http_status(http),
        .location = location,
        .body = http->buffer ? http->buffer : empty,
        .size = http->size,
        .retry_after_usec = (usec_t)MIN(MAX(retry_after, 0), 300) * USEC_PER_SEC,
        .date_usec = http->date_usec,
    };
    if (http->result != CURLE_OK)
        reply.failure = http->too_large ? "the reply is larger than the limit"
                                        : string_or(http->failure, curl_easy_strerror(http->result));

    *TAKE_PTR(http->slot) = NULL;
    http->request.done(http->request.userdata, &reply);
}

static void dispatch(Http *http) {
    TAILQ_REMOVE(&driver.ready, http, ready_link);
    http->ready = false;
    http->dispatching = true;

    if (http->size > 0 && is_streaming(http)) {
        _cleanup_free_ char *data = TAKE_PTR(http->buffer);
        size_t size = http->size;

        http->size = 0;
        http->request.stream(http->request.userdata, data, size);
    }
    if (http->slot && http->finished)
        finish(http);

    http->dispatching = false;
    if (!http->slot)
        http_free(http);
}

static void drive(curl_socket_t fd, int events) {
    int n = 0;

    (void)curl_multi_socket_action(driver.multi, fd, events, &n);
    for (const CURLMsg *message = NULL; (message = curl_multi_info_read(driver.multi, &n));) {
        char *userdata = NULL;

        (void)curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &userdata);
        Http *http = (void *)userdata;
        http->finished = true;
        http->result = message->data.result;
        mark_ready(http);
    }
    while (!TAILQ_EMPTY(&driver.ready))
        dispatch(TAILQ_FIRST(&driver.ready));
}

static int on_io(_unused_ sd_event_source *source, int fd, uint32_t events, _unused_ void *userdata) {
    drive(fd, (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                  (events & (EPOLLOUT | EPOLLERR) ? CURL_CSELECT_OUT : 0));
    return 0;
}

static void on_timeout(_unused_ void *userdata) {
    drive(CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(_unused_ CURL *curl, curl_socket_t fd, int what, _unused_ void *userdata, void *assigned) {
    uint32_t events = (what & CURL_POLL_IN ? EPOLLIN : 0U) | (what & CURL_POLL_OUT ? EPOLLOUT : 0U);
    sd_event_source *source = assigned;

    if (what == CURL_POLL_REMOVE)
        sd_event_source_disable_unref(source);
    else if (source)
        (void)sd_event_source_set_io_events(source, events);
    else if (sd_event_add_io(loop_get(), &source, fd, events, on_io, NULL) >= 0)
        (void)curl_multi_assign(driver.multi, fd, source);
    /* A socket that could not be watched runs into its transfer's time-out. */
    return 0;
}

static int set_timeout(_unused_ CURLM *multi, long msec, _unused_ void *userdata) {
    if (msec < 0)
        timer_stop(&driver.timer);
    else
        timer_set(&driver.timer, (usec_t)msec * USEC_PER_MSEC);
    return 0;
}

#ifdef PODMEND_PORTABLE
/* The node's openssl.cnf is written for the node's OpenSSL, and may load its modules into this one. Any first use of
 * OpenSSL would read it, hence a constructor. */
__attribute__((constructor)) static void skip_openssl_config(void) {
    if (OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) != 1)
        abort();
}
#endif

static void driver_init(void) {
    if (driver.multi)
        return;
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(driver.multi = curl_multi_init()))
        abort();
    TAILQ_INIT(&driver.ready);
    timer_init(&driver.timer, on_timeout, NULL);
    (void)curl_multi_setopt(driver.multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    (void)curl_multi_setopt(driver.multi, CURLMOPT_TIMERFUNCTION, set_timeout);
    (void)curl_multi_setopt(driver.multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
}

void http_shutdown(void) {
    if (!driver.multi)
        return;
    (void)curl_multi_cleanup(TAKE_PTR(driver.multi));
    timer_done(&driver.timer);
    curl_global_cleanup();
}

static size_t on_body(const char *data, _unused_ size_t one, size_t size, void *userdata) {
    Http *http = userdata;

    if (is_streaming(http))
        mark_ready(http);
    else if (http->size + size > http->request.body_max) {
        http->too_large = true;
        return 0;
    }

    http->buffer = xrealloc(http->buffer, http->size + size + 1);
    memcpy(http->buffer + http->size, data, size);
    http->size += size;
    http->buffer[http->size] = 0;
    return size;
}

static size_t on_header(const char *data, _unused_ size_t one, size_t size, void *userdata) {
    Http *http = userdata;

    if (size > strlen("date: ") && strncasecmp(data, "date: ", strlen("date: ")) == 0) {
        _cleanup_free_ char *line = xstrndup(data, MIN(size, KIB));
        time_t seconds = curl_getdate(text_strip(line + strlen("date: ")), NULL);

        http->date_usec = seconds > 0 ? (usec_t)seconds * USEC_PER_SEC : 0;
    }
    return size;
}

char *url_part(CURLU *url, CURLUPart part) {
    char *text = NULL;

    (void)curl_url_get(url, part, &text, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    char *copy = xstrdup(text);
    curl_free(text);
    return copy;
}

CURL *http_prepare(void) {
    driver_init();

    CURL *curl = curl_easy_init();
    if (!curl)
        abort();
    (void)curl_easy_setopt(curl, CURLOPT_USERAGENT, "podmend/" PODMEND_VERSION);
    (void)curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    (void)curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    (void)curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MSEC);
    /* Otherwise a cancelled transfer waits, on our thread, for a name lookup that hangs. */
    (void)curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    (void)curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, 16384L);
    /* Each watch gets a connection of its own, so one that goes silent takes nothing else with it. */
    (void)curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    return curl;
}

void http_add_header(struct curl_slist **headers, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *line = xvasprintf(format, arguments);
    va_end(arguments);
    *headers = curl_slist_append(*headers, line);
    if (!*headers)
        abort();
}

void http_set_body(CURL *curl, const void *body, size_t size) {
    (void)curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)size);
    (void)curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, body);
}

void http_start(Http **slot, const HttpRequest *request) {
    Http *http = *slot = NEW(Http);
    CURL *curl = request->curl;

    *http = (Http){.slot = slot, .request = *request};
    (void)curl_easy_setopt(curl, CURLOPT_PRIVATE, http);
    (void)curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->failure);
    (void)curl_easy_setopt(curl, CURLOPT_HTTPHEADER, request->headers);
    (void)curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    (void)curl_easy_setopt(curl, CURLOPT_WRITEDATA, http);
    (void)curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    (void)curl_easy_setopt(curl, CURLOPT_HEADERDATA, http);
    (void)curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                           (long)((MIN(request->timeout_usec, 20 * USEC_PER_DAY) + USEC_PER_MSEC - 1) / USEC_PER_MSEC));
    if (curl_multi_add_handle(driver.multi, curl) != CURLM_OK)
        abort();
}

void http_cancel(Http **slot) {
    Http *http = TAKE_PTR(*slot);

    if (!http)
        return;
    http->slot = NULL;
    if (!http->dispatching)
        http_free(http);
}
