/* A gRPC server that a test drives frame by frame, in the test's own process. While it waits, it runs the loop. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "basic/base.h"

typedef struct Frame {
    uint8_t type, flags;
    uint32_t stream;
    size_t size;
} Frame;

int server_listen(const char *path);
/* Takes the next connection, reads its preface, and sends no settings yet. */
int server_accept(int listener);
bool server_has_input(int fd);
/* Both skip frames of other types. The second returns how many of that type came before the client closed. */
Frame server_expect(int fd, uint8_t type);
size_t server_count_until_closed(int fd, uint8_t type);
/* Reads a whole request, and returns its stream. */
uint32_t server_expect_request(int fd);

void server_write(int fd, const void *data, size_t size);
void server_send(int fd, Frame frame, const void *payload);
/* For the frames whose payload is one or two numbers. */
void server_send_number(int fd, uint8_t type, uint32_t stream, uint32_t number);
void server_send_goaway(int fd, uint32_t last_stream);
/* Returns once the client has acknowledged it. */
void server_set(int fd, uint8_t setting, uint32_t value);
/* Names and values in turn, ended by NULL. */
void server_send_headers(int fd, uint32_t stream, bool last, const char *const *headers);
/* A message of that size, 0 or at least 6, which holds only a field that an empty reply does not have. */
void server_send_message(int fd, uint32_t stream, size_t size);
/* Headers, such a message, and the status OK. */
void server_reply(int fd, uint32_t stream, size_t size);
