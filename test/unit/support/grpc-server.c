#include "test/unit/support/grpc-server.h"

#include <arpa/inet.h>
#include <check.h>
#include <poll.h>
#include <stdio.h>
#include <sys/un.h>

#include "agent/base/loop.h"

#define FRAME_MAX (16 * KIB)
#define FRAME_HEADER_SIZE 9

static bool is_ready(int fd, short events) {
    return poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0) > 0;
}

/* The client is in this process, so only the loop can make the socket ready. */
static void await(int fd, short events) {
    while (!is_ready(fd, events))
        ck_assert_msg(sd_event_run(loop_get(), USEC_PER_MINUTE) > 0, "the client has stalled");
}

/* False at the end of the input. */
static bool read_all(int fd, uint8_t *buffer, size_t size) {
    for (ssize_t n = 0; size > 0; buffer += n, size -= (size_t)n) {
        await(fd, POLLIN);
        n = recv(fd, buffer, size, 0);
        if (n <= 0)
            return false;
    }
    return true;
}

static bool read_frame(int fd, Frame *ret) {
    uint8_t head[FRAME_HEADER_SIZE], payload[FRAME_MAX];
    uint32_t stream = 0;

    if (!read_all(fd, head, sizeof head))
        return false;
    memcpy(&stream, head + 5, sizeof stream);
    *ret = (Frame){head[3], head[4], ntohl(stream), (size_t)(head[0] << 16 | head[1] << 8 | head[2])};
    ck_assert_uint_le(ret->size, sizeof payload);
    return read_all(fd, payload, ret->size);
}

int server_listen(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    ck_assert(fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 8) == 0);
    return fd;
}

int server_accept(int listener) {
    uint8_t preface[NGHTTP2_CLIENT_MAGIC_LEN];

    await(listener, POLLIN);
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    ck_assert(fd >= 0 && read_all(fd, preface, sizeof preface));
    ck_assert_mem_eq(preface, NGHTTP2_CLIENT_MAGIC, sizeof preface);
    return fd;
}

bool server_has_input(int fd) {
    return is_ready(fd, POLLIN);
}

Frame server_expect(int fd, uint8_t type) {
    Frame frame = {0};

    do
        ck_assert_msg(read_frame(fd, &frame), "the client has closed the connection");
    while (frame.type != type);
    return frame;
}

size_t server_count_until_closed(int fd, uint8_t type) {
    size_t n = 0;

    for (Frame frame; read_frame(fd, &frame);)
        n += frame.type == type;
    return n;
}

uint32_t server_expect_request(int fd) {
    Frame frame = {0};

    while (!(frame.flags & NGHTTP2_FLAG_END_STREAM))
        frame = server_expect(fd, NGHTTP2_DATA);
    return frame.stream;
}

void server_write(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        await(fd, POLLOUT);
        ssize_t n = send(fd, (const uint8_t *)data + done, size - done, MSG_NOSIGNAL);
        ck_assert_int_gt(n, 0);
        done += (size_t)n;
    }
}

void server_send(int fd, Frame frame, const void *payload) {
    uint8_t head[FRAME_HEADER_SIZE] = {0, (uint8_t)(frame.size >> 8), (uint8_t)frame.size, frame.type, frame.flags};

    memcpy(head + 5, &(uint32_t){htonl(frame.stream)}, sizeof frame.stream);
    server_write(fd, head, sizeof head);
    server_write(fd, payload, frame.size);
}

void server_send_number(int fd, uint8_t type, uint32_t stream, uint32_t number) {
    server_send(fd, (Frame){type, 0, stream, sizeof number}, &(uint32_t){htonl(number)});
}

void server_send_goaway(int fd, uint32_t last_stream) {
    uint32_t payload[] = {htonl(last_stream), NGHTTP2_NO_ERROR};

    server_send(fd, (Frame){NGHTTP2_GOAWAY, 0, 0, sizeof payload}, payload);
}

void server_set(int fd, uint8_t setting, uint32_t value) {
    uint8_t payload[6] = {0, setting};

    memcpy(payload + 2, &(uint32_t){htonl(value)}, sizeof value);
    server_send(fd, (Frame){NGHTTP2_SETTINGS, 0, 0, sizeof payload}, payload);
    while (!(server_expect(fd, NGHTTP2_SETTINGS).flags & NGHTTP2_FLAG_ACK))
        continue;
}

/* As HPACK's literals: a zero, and then the name and the value, each after its length. */
void server_send_headers(int fd, uint32_t stream, bool last, const char *const *headers) {
    char block[KIB];
    size_t n = 0;

    for (; *headers; headers += 2)
        n += (size_t)snprintf(block + n, sizeof block - n, "%c%c%s%c%s", 0, (int)strlen(headers[0]), headers[0],
                              (int)strlen(headers[1]), headers[1]);
    server_send(fd,
                (Frame){NGHTTP2_HEADERS,
                        last ? NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_END_STREAM : NGHTTP2_FLAG_END_HEADERS, stream,
                        n},
                block);
}

void server_send_message(int fd, uint32_t stream, size_t size) {
    _cleanup_free_ uint8_t *data = xcalloc(1, 5 + size);

    memcpy(data + 1, &(uint32_t){htonl((uint32_t)size)}, sizeof(uint32_t));
    if (size > 0) {
        /* Field 15, and its length as a varint that is padded to four bytes. */
        data[5] = 15 << 3 | 2;
        for (size_t i = 0; i < 4; i++)
            data[6 + i] = (uint8_t)(((size - 5) >> (7 * i) & 0x7f) | (i < 3 ? 0x80 : 0));
    }
    for (size_t done = 0; done < 5 + size; done += FRAME_MAX)
        server_send(fd, (Frame){NGHTTP2_DATA, 0, stream, MIN(FRAME_MAX, 5 + size - done)}, data + done);
}

void server_reply(int fd, uint32_t stream, size_t size) {
    server_send_headers(fd, stream, false, (const char *[]){":status", "200", NULL});
    server_send_message(fd, stream, size);
    server_send_headers(fd, stream, true, (const char *[]){"grpc-status", "0", NULL});
}
