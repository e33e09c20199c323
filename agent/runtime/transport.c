#include "agent/runtime/transport.h"

#include <sys/stat.h>

#include "basic/text.h"

#define GRPC_STATUS_MAX 100

typedef struct Stream {
    Http2Stream *http2;
    CriCall *call;
    int status; /* -1 until one comes */
    char *message;
} Stream;

static void stream_free(Stream *stream) {
    http2_cancel(&stream->http2);
    free(stream->message);
    free(stream);
}

/* The result comes in the trailers, or in the only header block. */
static void on_header(void *userdata, const char *name, const char *value) {
    Stream *stream = userdata;
    int64_t status = 0;

    if (streq(name, "grpc-status") && text_to_int64(value, &status))
        stream->status = (int)MIN(MAX(status, -1), GRPC_STATUS_MAX);
    else if (streq(name, "grpc-message")) {
        free(stream->message);
        stream->message = xstrndup(value, KIB);
    }
}

static void on_data(void *userdata, const uint8_t *data, size_t size) {
    cri_call_receive(((Stream *)userdata)->call, data, size);
}

static void on_done(void *userdata, const char *failure, bool sent) {
    Stream *stream = userdata;

    if (failure)
        cri_call_finish(stream->call, sent ? -1 : CRI_UNSENT, failure);
    else
        cri_call_finish(stream->call, stream->status, stream->message);
    stream_free(stream);
}

static void *stream_open(void *context, const char *method, const uint8_t *body, size_t size, uint64_t timeout_usec,
                         CriCall *call) {
    Transport *transport = context;
    Stream *stream = NEW(Stream);

    *stream = (Stream){.call = call, .status = -1};
    http2_start(&stream->http2, &transport->connection,
                &(Http2Request){
                    .socket_path = transport->socket_path,
                    .path = method,
                    .content_type = "application/grpc",
                    .body = body,
                    .size = size,
                    .timeout_usec = timeout_usec,
                    .header = on_header,
                    .data = on_data,
                    .done = on_done,
                    .userdata = stream,
                });
    return stream;
}

static void stream_close(void *stream) {
    stream_free(stream);
}

static bool stream_is_sent(const void *stream) {
    return http2_is_sent(((const Stream *)stream)->http2);
}

void transport_init(Transport *transport, const char *socket_path) {
    *transport =
        (Transport){.cri = {stream_open, stream_close, stream_is_sent, transport}, .socket_path = xstrdup(socket_path)};
    transport_follow_socket(transport);
}

void transport_follow_socket(Transport *transport) {
    struct stat st;
    ino_t inode = stat(transport->socket_path, &st) < 0 ? 0 : st.st_ino;

    if (inode != transport->socket_inode)
        http2_retire(&transport->connection);
    transport->socket_inode = inode;
}

void transport_done(Transport *transport) {
    http2_retire(&transport->connection);
    string_set(&transport->socket_path, NULL);
}
