#include "test/unit/support/server.h"

#define SERVER_AHEAD_USEC (20000 * USEC_PER_DAY)

Server server;

static void server_setup(void) {
    server = (Server){.probe = STEP_DONE};
    scene.limiter.shared = &server.copies;
    labels_set(&scene.pod->labels, "group", "a");
    start("app");
}

static void server_teardown(void) {
    shared_done(&server.copies);
}

TCase *server_case(void) {
    TCase *tests = scene_case();

    tcase_add_checked_fixture(tests, server_setup, server_teardown);
    return tests;
}

usec_t server_now(void) {
    return scene.facts.now + SERVER_AHEAD_USEC;
}

SharedCopy *next_request(void) {
    usec_t wake = 0;

    return shared_next(&server.copies, scene.facts.now, &wake);
}

SharedCopy *answer(CopyState kind, SharedReply reply) {
    SharedCopy *copy = next_request();

    ck_assert_msg(copy && copy->state == kind, "there is no request of kind %d", kind);
    reply.stamp = server_now() - server_now() % USEC_PER_SEC;
    shared_finish(&server.copies, copy, &reply, scene.facts.now);
    scene.facts.group = shared_find(&server.copies, scene.policy.group);
    decide();
    if (wanted(STEP_PROBE_EVICTION))
        complete(STEP_PROBE_EVICTION, server.probe);
    return copy;
}
