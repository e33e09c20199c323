/* A scene with shared records, whose server the test plays. The pod has the label group=a, and "app" runs. */
#pragma once

#include "test/unit/support/scene.h"

typedef struct Server {
    Shared copies;
    SharedRecord group; /* for serve_for() */
    uint64_t group_version;
    StepResult probe; /* its answer to a dry run of an eviction */
} Server;

extern Server server;

TCase *server_case(void);
usec_t server_now(void);
/* The record that is read or written next, or NULL. */
SharedCopy *next_request(void);
/* Answers the next request, which must be of this kind, and decides. */
SharedCopy *answer(CopyState kind, SharedReply reply);
/* Lets time go by with a server that keeps the group's record, and a pod that is frozen when that is asked for. */
void serve_for(usec_t span);
/* Another node writes that record. */
void server_edit_group(const Edit *edit);
