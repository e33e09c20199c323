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
    shared_record_done(&server.group);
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

static bool serve_request(void) {
    SharedCopy *copy = next_request();
    SharedReply reply = {SHARED_DONE, .stamp = server_now() - server_now() % USEC_PER_SEC};

    if (!copy)
        return false;
    ck_assert_msg(startswith(copy->name, "group."), "%s is asked for", copy->name);
    if (copy->state == COPY_WRITING && strtoull(string_or(copy->version, "0"), NULL, 10) != server.group_version)
        reply.result = SHARED_CONFLICT;
    else if (copy->state == COPY_WRITING) {
        shared_record_done(&server.group);
        server.group = shared_record_copy(&copy->draft);
        server.group_version++;
    }

    _cleanup_free_ char *version = xasprintf("%" PRIu64, server.group_version);
    reply.version = server.group_version != 0 ? version : NULL;
    reply.record = shared_record_copy(&server.group);
    shared_finish(&server.copies, copy, &reply, scene.facts.now);
    return true;
}

static void serve(void) {
    for (unsigned n = 0;; n++) {
        ck_assert_uint_lt(n, 50);
        scene.facts.node.wall_usec = server_now();
        scene.facts.group = scene.policy.group ? shared_find(&server.copies, scene.policy.group) : NULL;
        decide();

        if (scene.policy.group && !scene.facts.group)
            shared_read(shared_ensure(&server.copies, scene.policy.group, scene.facts.now));
        if (wanted(STEP_PROBE_EVICTION))
            complete(STEP_PROBE_EVICTION, server.probe);
        else if (scene.facts.is_frozen != scene.outcome.freeze)
            scene.facts.is_frozen = scene.outcome.freeze;
        else if (!serve_request())
            return;
    }
}

void serve_for(usec_t span) {
    usec_t end = scene.facts.now + span;

    for (serve(); scene.facts.now < end; serve())
        scene.facts.now = MIN(end, scene.outcome.wake_usec != 0 ? scene.outcome.wake_usec : end);
}

void server_edit_group(const Edit *edit) {
    ck_assert(shared_record_edit(&server.group, edit, (Moment){server_now(), server_now()}));
    server.group_version++;
    shared_read(shared_ensure(&server.copies, scene.policy.group, scene.facts.now));
    serve();
}
