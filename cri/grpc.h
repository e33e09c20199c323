/* gRPC's framing: a flag byte, a 32-bit length and a message. It does no I/O. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stddef.h>
#include <stdint.h>

#define GRPC_MESSAGE_MAX ((size_t)16 * 1024 * 1024)

enum {
    GRPC_OK = 0,
    GRPC_NOT_FOUND = 5,
    GRPC_UNIMPLEMENTED = 12,
};

/* The caller frees the frame. NULL without memory. */
uint8_t *grpc_frame(const ProtobufCMessage *message, size_t *ret_size);

/* Starts out zeroed. */
typedef struct GrpcReader {
    uint8_t header[5];
    size_t n_header;
    uint8_t *message;
    size_t size, n_read;
} GrpcReader;

void grpc_reader_done(GrpcReader *reader);

/* Takes bytes from *data until a message is whole. Returns 1 with the message in reader->message and reader->size,
 * valid until the next call; 0 when all bytes are used; -EFBIG past the limit; -EPROTO for compression; or -ENOMEM. */
int grpc_reader_next(GrpcReader *reader, const uint8_t **data, size_t *size);
