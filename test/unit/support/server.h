/* A scene with shared records, whose server the test plays. The pod has the label group=a, and "app" runs. */
#pragma once

#include "test/unit/support/scene.h"

typedef struct Server {
    Shared copies;
    StepResult probe; /* its answer to a dry run of an eviction */
} Server;

extern Server server;

TCase *server_case(void);
usec_t server_now(void);
/* The record that is read or written next, or NULL. */
SharedCopy *next_request(void);
/* Answers the next request, which must be of this kind, and decides. */
SharedCopy *answer(CopyState kind, SharedReply reply);
