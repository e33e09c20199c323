#include "agent/base/http2.h"

#include <nghttp2/nghttp2.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "agent/base/socket.h"

/* Data is handed on as it comes, so flow control has nothing to protect here. Wide windows spare the round trips. */
#define WINDOW_SIZE (1 << 30)
#define CHUNK_SIZE (16 * KIB)
/* Then other sources get their turn. */
#define READS_MAX 16
/* gRPC's servers allow 20 s for the answer to a ping. */
#define PING_HOLD_MAX_USEC (11 * USEC_PER_SEC)

struct Http2Connection {
    Http2Connection **slot; /* NULL once it is retired */
    char *socket_path;
    int fd;
    sd_event_source *source;
    nghttp2_session *session;
    LIST_HEAD(, Http2Stream) streams;
    size_t n_streams;

    uint8_t *output; /* frames that nghttp2 has made and the socket has yet to take */
    size_t n_output;
    uint64_t n_written;
    bool is_receiving, cannot_write;

    bool has_ping; /* that is not answered yet */
    uint8_t ping[8];
    usec_t ping_due_usec;
};

struct Http2Stream {
    Http2Stream **slot;
    Http2Request request;        /* only its handlers stay valid */
    Http2Connection *connection; /* NULL once it has failed */
    LIST_ENTRY(Http2Stream) link;
    int32_t id;
    Timer timer; /* the time-out, and then the report of a failure */
    usec_t deadline_usec;
    char *failure;

    bool is_sent;
    uint64_t body_offset; /* where the body begins among the bytes of the connection */
    size_t n_framed;
    uint8_t body[];
};

/* These calls fail only for want of memory. */
static void must(int r) {
    if (r < 0)
        abort();
}

/* nghttp2 keeps no pointer to a stream of ours, so it cannot outlive one. */
static Http2Stream *stream_find(const Http2Connection *connection, int32_t id) {
    Http2Stream *stream = NULL;

    LIST_FOREACH(stream, &connection->streams, link)
        if (stream->id == id)
            break;
    return stream;
}

static void stream_detach(Http2Stream *stream) {
    LIST_REMOVE(stream, link);
    TAKE_PTR(stream->connection)->n_streams--;
}

/* If the request is still in nghttp2's queue, this takes it out and sends nothing. */
static void stream_reset(const Http2Stream *stream) {
    must(nghttp2_submit_rst_stream(stream->connection->session, NGHTTP2_FLAG_NONE, stream->id, NGHTTP2_CANCEL));
}

static void stream_free(Http2Stream *stream) {
    timer_done(&stream->timer);
    free(stream->failure);
    free(stream);
}

static void stream_finish(Http2Stream *stream) {
    *stream->slot = NULL;
    stream->request.done(stream->request.userdata, stream->failure, stream->is_sent);
    stream_free(stream);
}

/* This can happen within http2_start() or http2_cancel(), so the handler runs later. */
static void stream_fail(Http2Stream *stream, const char *why) {
    stream->failure = xasprintf("%s: %s", stream->connection->socket_path, why);
    stream_detach(stream);
    timer_set(&stream->timer, 0);
}

static void connection_retire(Http2Connection *connection) {
    if (connection->slot)
        *TAKE_PTR(connection->slot) = NULL;
}

static void connection_free(Http2Connection *connection) {
    connection_retire(connection);
    sd_event_source_disable_unref(connection->source);
    /* A child that has just been forked holds the socket too, and would keep it open. */
    (void)shutdown(connection->fd, SHUT_RDWR);
    closep(&connection->fd);
    nghttp2_session_del(connection->session);
    free(connection->output);
    free(connection->socket_path);
    free(connection);
}

static void connection_fail(Http2Connection *connection, const char *why) {
    for (Http2Stream *stream = LIST_FIRST(&connection->streams), *next = NULL; stream; stream = next) {
        next = LIST_NEXT(stream, link);
        if (connection->n_written <= stream->body_offset)
            stream->is_sent = false;
        stream_fail(stream, why);
    }
    connection_free(connection);
}

/* Several frames go into one write, so that the server is woken once for a request. */
static int connection_gather(Http2Connection *connection) {
    while (connection->n_output < CHUNK_SIZE) {
        const uint8_t *frame = NULL;
        ssize_t n = nghttp2_session_mem_send(connection->session, &frame);

        if (n <= 0)
            return (int)n;
        connection->output = xrealloc(connection->output, connection->n_output + (size_t)n);
        memcpy(connection->output + connection->n_output, frame, (size_t)n);
        connection->n_output += (size_t)n;
    }
    return 0;
}

/* Returns 0 or an error of nghttp2. While the socket is full no more frames are made, so later requests stay unsent. */
static int connection_write(Http2Connection *connection) {
    while (!connection->cannot_write) {
        int r = connection->n_output == 0 ? connection_gather(connection) : 0;
        if (r < 0 || connection->n_output == 0)
            return r;

        ssize_t n = send(connection->fd, connection->output, connection->n_output, MSG_NOSIGNAL);
        if (n < 0 && errno == EAGAIN)
            break;
        if (n < 0) {
            /* Replies may still wait to be read. The end of the input ends the connection. */
            connection->cannot_write = true;
            connection_retire(connection);
            break;
        }
        connection->n_written += (size_t)n;
        connection->n_output -= (size_t)n;
        memmove(connection->output, connection->output + n, connection->n_output);
    }
    return 0;
}

/* nghttp2 refuses only where it has too many answers queued, for a server that does not read them. */
static void connection_answer_ping(Http2Connection *connection) {
    if (connection->has_ping)
        (void)nghttp2_submit_ping(connection->session, NGHTTP2_FLAG_ACK, connection->ping);
    connection->has_ping = false;
}

/* grpc-go measures the bandwidth with a ping after each request, unless one is unanswered. So the answer waits for the
 * end of a chain of short requests, which spares each of them a wake-up and a write. */
static bool connection_may_hold_ping(const Http2Connection *connection) {
    const Http2Stream *stream = NULL;

    LIST_FOREACH(stream, &connection->streams, link)
        if (stream->deadline_usec <= connection->ping_due_usec)
            return true;
    return false;
}

/* Follows every change, and may free the connection. nghttp2 must not be made to send while it receives. */
static void connection_advance(Http2Connection *connection) {
    if (connection->is_receiving)
        return;
    if (!connection_may_hold_ping(connection))
        connection_answer_ping(connection);

    int r = connection_write(connection);
    bool must_write = connection->n_output > 0 && !connection->cannot_write;

    if (r < 0)
        connection_fail(connection, nghttp2_strerror(r));
    else if (!nghttp2_session_want_read(connection->session) && !nghttp2_session_want_write(connection->session))
        connection_fail(connection, "the answer is not valid HTTP/2");
    else if (!connection->slot && connection->n_streams == 0)
        connection_free(connection);
    else
        (void)sd_event_source_set_io_events(connection->source, EPOLLIN | (must_write ? EPOLLOUT : 0U));
}

/* Returns why the connection is lost, or NULL. */
static const char *connection_read(Http2Connection *connection) {
    uint8_t buffer[CHUNK_SIZE];
    ssize_t n = sizeof buffer;

    for (unsigned i = 0; i < READS_MAX && n == sizeof buffer; i++) {
        n = recv(connection->fd, buffer, sizeof buffer, 0);
        if (n < 0)
            return errno == EAGAIN ? NULL : strerror(errno);
        if (n == 0)
            return "the connection was closed";

        connection->is_receiving = true;
        ssize_t r = nghttp2_session_mem_recv(connection->session, buffer, (size_t)n);
        connection->is_receiving = false;
        if (r < 0)
            return nghttp2_strerror((int)r);
    }
    return NULL;
}

static int on_io(_unused_ sd_event_source *source, _unused_ int fd, uint32_t events, void *userdata) {
    Http2Connection *connection = userdata;
    const char *failure = events == EPOLLOUT ? NULL : connection_read(connection);

    if (failure)
        connection_fail(connection, failure);
    else
        connection_advance(connection);
    return 0;
}

/* What is framed here cannot be taken back, so this is the moment at which a request counts as sent. */
static ssize_t on_body_wanted(_unused_ nghttp2_session *session, int32_t id, uint8_t *buffer, size_t size,
                              uint32_t *flags, _unused_ nghttp2_data_source *source, void *userdata) {
    const Http2Connection *connection = userdata;
    Http2Stream *stream = stream_find(connection, id);

    if (!stream)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (!stream->is_sent)
        stream->body_offset = connection->n_written + connection->n_output;
    stream->is_sent = true;

    size_t n = MIN(size, stream->request.size - stream->n_framed);
    memcpy(buffer, stream->body + stream->n_framed, n);
    stream->n_framed += n;
    if (stream->n_framed == stream->request.size)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)n;
}

/* nghttp2 ends both strings with a NUL, and refuses one within them. */
static int on_header(_unused_ nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     _unused_ size_t name_size, const uint8_t *value, _unused_ size_t value_size,
                     _unused_ uint8_t flags, void *userdata) {
    const Http2Stream *stream = stream_find(userdata, frame->hd.stream_id);

    if (stream)
        stream->request.header(stream->request.userdata, (const char *)name, (const char *)value);
    return 0;
}

static int on_data(_unused_ nghttp2_session *session, _unused_ uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *userdata) {
    const Http2Stream *stream = stream_find(userdata, id);

    if (stream)
        stream->request.data(stream->request.userdata, data, size);
    return 0;
}

static void connection_take_ping(Http2Connection *connection, const nghttp2_ping *ping) {
    connection_answer_ping(connection);
    connection->has_ping = true;
    memcpy(connection->ping, ping->opaque_data, sizeof connection->ping);
    connection->ping_due_usec = clock_monotonic() + PING_HOLD_MAX_USEC;
}

static int on_frame(_unused_ nghttp2_session *session, const nghttp2_frame *frame, void *userdata) {
    bool is_reply = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    Http2Stream *stream = stream_find(userdata, frame->hd.stream_id);

    if (frame->hd.type == NGHTTP2_GOAWAY)
        connection_retire(userdata);
    if (frame->hd.type == NGHTTP2_PING && !(frame->hd.flags & NGHTTP2_FLAG_ACK))
        connection_take_ping(userdata, &frame->ping);
    if (!stream || !is_reply || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;

    if (stream->n_framed < stream->request.size)
        stream_reset(stream);
    stream_detach(stream);
    stream_finish(stream);
    return 0;
}

/* nghttp2 also gives REFUSED_STREAM for the requests that a GOAWAY has left out. */
static int on_stream_closed(_unused_ nghttp2_session *session, int32_t id, uint32_t code, void *userdata) {
    Http2Stream *stream = stream_find(userdata, id);

    if (!stream)
        return 0;
    if (code == NGHTTP2_REFUSED_STREAM)
        stream->is_sent = false;

    _cleanup_free_ char *why = xasprintf("the request was ended with %s", nghttp2_http2_strerror(code));
    stream_fail(stream, why);
    return 0;
}

static void connection_begin_session(Http2Connection *connection) {
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_SIZE},
    };
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;

    must(nghttp2_session_callbacks_new(&callbacks));
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    must(nghttp2_option_new(&options));
    nghttp2_option_set_no_auto_ping_ack(options, 1);
    must(nghttp2_session_client_new2(&connection->session, callbacks, connection, options));
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);

    must(nghttp2_submit_settings(connection->session, NGHTTP2_FLAG_NONE, settings, ELEMENTSOF(settings)));
    must(nghttp2_session_set_local_window_size(connection->session, NGHTTP2_FLAG_NONE, 0, WINDOW_SIZE));
}

static int connection_open(Http2Connection **slot, const char *socket_path) {
    int fd = socket_connect(socket_path);
    if (fd < 0)
        return fd;

    Http2Connection *connection = NEW(Http2Connection);
    *connection = (Http2Connection){.socket_path = xstrdup(socket_path), .fd = fd};
    int r = sd_event_add_io(loop_get(), &connection->source, fd, EPOLLIN, on_io, connection);
    if (r < 0) {
        connection_free(connection);
        return r;
    }

    connection_begin_session(connection);
    connection->slot = slot;
    *slot = connection;
    return 0;
}

/* Past the server's limit a request would have to wait for others, which may take as long as a grace period. */
static bool connection_has_room(const Http2Connection *connection) {
    return nghttp2_session_check_request_allowed(connection->session) &&
           connection->n_streams <
               nghttp2_session_get_remote_settings(connection->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

static nghttp2_nv header(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
}

static void connection_submit(Http2Connection *connection, Http2Stream *stream, const Http2Request *request) {
    const nghttp2_nv headers[] = {
        header(":method", "POST"),
        header(":scheme", "http"),
        header(":authority", "localhost"),
        header(":path", request->path),
        header("content-type", request->content_type),
        header("te", "trailers"),
        header("user-agent", "podmend/" PODMEND_VERSION),
    };

    stream->id = nghttp2_submit_request(connection->session, NULL, headers, ELEMENTSOF(headers),
                                        &(nghttp2_data_provider){.read_callback = on_body_wanted}, NULL);
    must(stream->id);
    stream->connection = connection;
    LIST_INSERT_HEAD(&connection->streams, stream, link);
    connection->n_streams++;
    connection_advance(connection);
}

static void on_timer(void *userdata) {
    Http2Stream *stream = userdata;
    Http2Connection *connection = stream->connection;

    if (connection) {
        stream_reset(stream);
        stream_fail(stream, "no answer came in time");
        /* The fault may be this connection's alone. */
        connection_retire(connection);
        connection_advance(connection);
    }
    stream_finish(stream);
}

void http2_start(Http2Stream **slot, Http2Connection **connection, const Http2Request *request) {
    Http2Stream *stream = *slot = xcalloc(1, sizeof *stream + request->size);

    stream->slot = slot;
    stream->request = *request;
    memcpy(stream->body, request->body, request->size);
    timer_init(&stream->timer, on_timer, stream);
    stream->deadline_usec =
        request->timeout_usec > 0 ? usec_add(clock_monotonic(), request->timeout_usec) : USEC_INFINITY;
    if (request->timeout_usec > 0)
        timer_set(&stream->timer, request->timeout_usec);

    if (*connection && !connection_has_room(*connection))
        http2_retire(connection);

    int r = *connection ? 0 : connection_open(connection, request->socket_path);
    if (r < 0) {
        stream->failure = xasprintf("cannot connect to %s: %s", request->socket_path, strerror(-r));
        timer_set(&stream->timer, 0);
    } else
        connection_submit(*connection, stream, request);
}

void http2_cancel(Http2Stream **slot) {
    Http2Stream *stream = TAKE_PTR(*slot);
    Http2Connection *connection = stream ? stream->connection : NULL;

    if (connection) {
        stream_reset(stream);
        stream_detach(stream);
        connection_advance(connection);
    }
    if (stream)
        stream_free(stream);
}

bool http2_is_sent(const Http2Stream *stream) {
    return stream->is_sent;
}

void http2_retire(Http2Connection **connection) {
    Http2Connection *retired = TAKE_PTR(*connection);

    if (!retired)
        return;
    retired->slot = NULL;
    connection_advance(retired);
}
