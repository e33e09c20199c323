#include "cri/grpc.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define HEADER_SIZE sizeof(((GrpcReader *)NULL)->header)

uint8_t *grpc_frame(const ProtobufCMessage *message, size_t *ret_size) {
    size_t size = protobuf_c_message_get_packed_size(message);
    uint32_t length = htonl((uint32_t)size);
    uint8_t *frame = calloc(1, HEADER_SIZE + size);

    if (!frame)
        return NULL;
    memcpy(frame + 1, &length, sizeof length);
    *ret_size = HEADER_SIZE + protobuf_c_message_pack(message, frame + HEADER_SIZE);
    return frame;
}

void grpc_reader_done(GrpcReader *reader) {
    free(reader->message);
    *reader = (GrpcReader){0};
}

/* Returns whether the buffer is full. */
static int fill(uint8_t *buffer, size_t *have, size_t want, const uint8_t **data, size_t *size) {
    size_t n = want - *have < *size ? want - *have : *size;

    if (n > 0) {
        memcpy(buffer + *have, *data, n);
        *have += n;
        *data += n;
        *size -= n;
    }
    return *have == want;
}

int grpc_reader_next(GrpcReader *reader, const uint8_t **data, size_t *size) {
    if (reader->message && reader->n_read == reader->size)
        grpc_reader_done(reader);

    if (!reader->message) {
        uint32_t length = 0;

        if (!fill(reader->header, &reader->n_header, HEADER_SIZE, data, size))
            return 0;
        memcpy(&length, reader->header + 1, sizeof length);
        reader->size = ntohl(length);
        if (reader->header[0] != 0)
            return -EPROTO;
        if (reader->size > GRPC_MESSAGE_MAX)
            return -EFBIG;
        reader->message = malloc(reader->size + 1);
        if (!reader->message)
            return -ENOMEM;
    }
    return fill(reader->message, &reader->n_read, reader->size, data, size);
}
