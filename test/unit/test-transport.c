/* The runtime's transport, on the real loop and a real socket, against a server that each test drives by hand. */
#include <sys/socket.h>
#include <sys/wait.h>

#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "agent/runtime/transport.h"
#include "cri/grpc.h"
#include "test/unit/support/grpc-server.h"
#include "test/unit/support/scratch.h"

#define SOCKET "/mnt/runtime.sock"
#define PATIENCE_USEC USEC_PER_MINUTE

typedef struct Call {
    CriCall *call;
    bool done, unsent;
    int error;
    Error message;
    struct Call *then_start, *then_cancel;
} Call;

static Transport transport;
static int listener, server;

static void start(Call *call);

static void on_reply(void *userdata, const CriReply *reply) {
    Call *call = userdata;

    ck_assert(!call->done && !call->call);
    call->done = true;
    call->error = reply->error;
    call->unsent = reply->unsent;
    error_format(&call->message, "%s", reply->message);
    if (call->then_cancel)
        cri_cancel(&call->then_cancel->call);
    if (call->then_start)
        start(call->then_start);
}

static void start_with(Call *call, const char *id, usec_t timeout_usec) {
    cri_stop_container((CriRequest){&transport.cri, &call->call, timeout_usec, on_reply, call}, id, 30);
    ck_assert(call->call && !call->done);
}

static void start(Call *call) {
    start_with(call, "app", 0);
}

static void start_large(Call *call, size_t size) {
    _cleanup_free_ char *id = memset(xcalloc(1, size + 1), 'a', size);

    start_with(call, id, 0);
}

/* Returns the call's stream, once the server has all of the request. */
static uint32_t deliver(Call *call) {
    start(call);
    return server_expect_request(server);
}

static void assert_result(Call *call, int error, bool unsent) {
    ck_assert(loop_run_until(&call->done, PATIENCE_USEC));
    ck_assert_msg(call->error == error && call->unsent == unsent, "error %d, unsent %d: %s", call->error, call->unsent,
                  call->message.message);
}

static void assert_message(const Call *call, const char *words) {
    ck_assert_msg(strstr(call->message.message, words), "the message is: %s", call->message.message);
}

static void assert_connection_works(void) {
    Call call = {0};

    server_reply(server, deliver(&call), 0);
    assert_result(&call, 0, false);
    ck_assert(!server_has_input(listener));
}

/* The next call must open a connection. Returns the server's end. */
static int assert_reconnects(void) {
    Call call = {0};

    start(&call);
    int fd = server_accept(listener);
    uint32_t stream = server_expect_request(fd);
    server_set(fd, NGHTTP2_SETTINGS_MAX_FRAME_SIZE, 16 * KIB);
    server_send(fd, (Frame){.type = NGHTTP2_SETTINGS, .flags = NGHTTP2_FLAG_ACK}, NULL);
    server_reply(fd, stream, 0);
    assert_result(&call, 0, false);
    return fd;
}

static void setup(void) {
    listener = server_listen(SOCKET);
    transport_init(&transport, SOCKET);
    server = assert_reconnects();
}

static void teardown(void) {
    transport_done(&transport);
    closep(&server);
    closep(&listener);
    loop_free();
}

static void hang_up(void) {
    closep(&server);
    server = -1;
}

START_TEST(calls_share_one_connection_and_end_in_any_order) {
    Call calls[200] = {0};
    uint32_t streams[ELEMENTSOF(calls)];

    for (size_t i = 0; i < ELEMENTSOF(calls); i++)
        streams[i] = deliver(&calls[i]);
    for (size_t i = ELEMENTSOF(calls); i-- > 0;) {
        ck_assert(cri_call_is_sent(calls[i].call));
        server_reply(server, streams[i], 0);
        assert_result(&calls[i], 0, false);
    }
    assert_connection_works();
}

/* With gRPC's 5 bytes these lie around a frame, which is also a read, and around HTTP/2's default window. */
static const size_t reply_sizes[] = {6, 16378, 16379, 16380, 32763, 65530, 65531, 256 * KIB, MIB, GRPC_MESSAGE_MAX};

START_TEST(reply_of_any_size_is_read_to_its_end) {
    Call call = {0};

    server_reply(server, deliver(&call), reply_sizes[_i]);
    assert_result(&call, 0, false);
}

START_TEST(reply_past_the_limit_ends_only_its_call) {
    Call call = {0};
    uint32_t stream = deliver(&call);

    server_reply(server, stream, GRPC_MESSAGE_MAX + 1);
    assert_result(&call, -EIO, false);
    assert_message(&call, "larger than 16 MiB");
    ck_assert_uint_eq(server_expect(server, NGHTTP2_RST_STREAM).stream, stream);
    assert_connection_works();
}

START_TEST(status_comes_in_the_only_header_block) {
    Call call = {0};

    server_send_headers(server, deliver(&call), true,
                        (const char *[]){":status", "200", "grpc-status", "5", "grpc-message", "no such app", NULL});
    assert_result(&call, -ENOENT, false);
    assert_message(&call, "StopContainer: no such app");
}

START_TEST(reply_without_a_valid_status_is_a_failure) {
    const char *trailers[][3] = {{"other", "0"}, {"grpc-status", "OK"}, {"grpc-status", "-2"}};
    Call call = {0};
    uint32_t stream = deliver(&call);

    server_send_headers(server, stream, false, (const char *[]){":status", "200", NULL});
    server_send_message(server, stream, 0);
    server_send_headers(server, stream, true, trailers[_i]);
    assert_result(&call, -EIO, false);
}

START_TEST(cancelled_call_is_reset_and_others_go_on) {
    Call cancelled = {0}, other = {0};
    uint32_t stream = deliver(&cancelled), other_stream = deliver(&other);

    cri_cancel(&cancelled.call);
    ck_assert_uint_eq(server_expect(server, NGHTTP2_RST_STREAM).stream, stream);
    server_reply(server, stream, 0);
    server_reply(server, other_stream, 0);
    assert_result(&other, 0, false);
    ck_assert(!cancelled.done);
    assert_connection_works();
}

START_TEST(handler_may_start_and_cancel_calls) {
    Call cancelled = {0}, next = {0}, first = {.then_start = &next, .then_cancel = &cancelled};
    uint32_t stream = deliver(&first), cancelled_stream = deliver(&cancelled);

    server_reply(server, stream, 0);
    server_reply(server, cancelled_stream, 0);
    server_reply(server, server_expect_request(server), 0);
    assert_result(&next, 0, false);
    ck_assert(first.done && !cancelled.done);
}

START_TEST(call_without_a_server_is_unsent) {
    Call call = {0};

    transport_done(&transport);
    transport_init(&transport, "/mnt/none.sock");
    start(&call);
    ck_assert(!cri_call_is_sent(call.call));
    assert_result(&call, -EIO, true);
    assert_message(&call, "cannot connect to /mnt/none.sock: No such file");
}

START_TEST(call_that_the_server_died_with_counts_as_sent) {
    Call call = {0};

    start(&call);
    hang_up();
    assert_result(&call, -EIO, false);
    server = assert_reconnects();
}

START_TEST(call_on_a_connection_that_is_dead_already_is_unsent) {
    Call answered = {0}, late = {0};

    server_reply(server, deliver(&answered), 0);
    hang_up();
    start(&late);
    assert_result(&late, -EIO, true);
    assert_result(&answered, 0, false);
    server = assert_reconnects();
}

START_TEST(only_a_refused_stream_is_unsent_and_none_is_repeated) {
    static const uint32_t codes[] = {NGHTTP2_REFUSED_STREAM, NGHTTP2_CANCEL, NGHTTP2_NO_ERROR, NGHTTP2_INTERNAL_ERROR};
    Call call = {0};

    server_send_number(server, NGHTTP2_RST_STREAM, deliver(&call), codes[_i]);
    assert_result(&call, -EIO, codes[_i] == NGHTTP2_REFUSED_STREAM);
    ck_assert(!server_has_input(server));
    assert_connection_works();
}

START_TEST(goaway_lets_accepted_calls_end_and_leaves_the_others_unsent) {
    Call accepted = {0}, left_out = {0};
    uint32_t stream = deliver(&accepted);

    (void)deliver(&left_out);
    server_send_goaway(server, stream);
    assert_result(&left_out, -EIO, true);
    ck_assert(!server_has_input(listener));

    _unused_ _cleanup_close_ int second = assert_reconnects();
    server_reply(server, stream, 0);
    assert_result(&accepted, 0, false);
    ck_assert_uint_eq(server_count_until_closed(server, NGHTTP2_HEADERS), 0);
}

START_TEST(time_out_gives_up_the_connection_but_not_its_other_calls) {
    Call patient = {0}, hasty = {0};
    uint32_t stream = deliver(&patient);

    start_with(&hasty, "app", USEC_PER_MSEC);
    assert_result(&hasty, -EIO, false);
    assert_message(&hasty, SOCKET ": no answer came in time");

    _unused_ _cleanup_close_ int second = assert_reconnects();
    server_reply(server, stream, 0);
    assert_result(&patient, 0, false);
    ck_assert_uint_eq(server_count_until_closed(server, NGHTTP2_RST_STREAM), 1);
}

START_TEST(call_that_waits_for_a_window_is_unsent_and_can_be_recalled) {
    Call recalled = {0}, kept = {0};

    server_set(server, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 0);
    start(&recalled);
    (void)server_expect(server, NGHTTP2_HEADERS);
    start(&kept);
    uint32_t stream = server_expect(server, NGHTTP2_HEADERS).stream;
    ck_assert(!cri_call_is_sent(recalled.call) && !cri_call_is_sent(kept.call));

    cri_cancel(&recalled.call);
    server_set(server, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, KIB);
    ck_assert_uint_eq(server_expect_request(server), stream);
    ck_assert(cri_call_is_sent(kept.call));
    cri_cancel(&kept.call);
    transport_done(&transport);
    ck_assert_uint_eq(server_count_until_closed(server, NGHTTP2_DATA), 0);
}

START_TEST(call_behind_a_full_socket_is_unsent_and_can_be_recalled) {
    Call large = {0}, recalled = {0}, timed_out = {0};

    server_send_number(server, NGHTTP2_WINDOW_UPDATE, 0, 16 * MIB);
    server_set(server, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 16 * MIB);
    start_large(&large, 8 * MIB);
    start(&recalled);
    start_with(&timed_out, "app", USEC_PER_MSEC);
    assert_result(&timed_out, -EIO, true);
    ck_assert(cri_call_is_sent(large.call) && !cri_call_is_sent(recalled.call));
    cri_cancel(&recalled.call);

    uint32_t stream = server_expect(server, NGHTTP2_HEADERS).stream;
    ck_assert_uint_eq(server_expect_request(server), stream);
    server_reply(server, stream, 0);
    assert_result(&large, 0, false);
    ck_assert_uint_eq(server_count_until_closed(server, NGHTTP2_DATA), 0);
}

START_TEST(early_answer_ends_a_request_that_is_still_being_sent) {
    Call call = {0};

    start_large(&call, MIB);
    uint32_t stream = server_expect(server, NGHTTP2_HEADERS).stream;
    server_send_headers(server, stream, true, (const char *[]){":status", "200", "grpc-status", "8", NULL});
    assert_result(&call, -EREMOTEIO, false);
    ck_assert_uint_eq(server_expect(server, NGHTTP2_RST_STREAM).stream, stream);
}

START_TEST(call_past_the_servers_limit_does_not_wait_for_another) {
    Call slow = {0};

    server_set(server, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 1);
    uint32_t stream = deliver(&slow);
    _unused_ _cleanup_close_ int second = assert_reconnects();
    server_reply(server, stream, 0);
    assert_result(&slow, 0, false);
}

static void ping(void) {
    server_send(server, (Frame){.type = NGHTTP2_PING, .size = 8}, "12345678");
}

START_TEST(ping_is_answered_beside_a_long_call) {
    Call stop = {0};

    start_with(&stop, "app", _i == 0 ? 0 : 30 * USEC_PER_SEC);
    ping();
    ck_assert_uint_eq(server_expect(server, NGHTTP2_PING).flags, NGHTTP2_FLAG_ACK);
    ck_assert(!stop.done);
    cri_cancel(&stop.call);
}

START_TEST(ping_is_answered_after_a_short_call_or_at_the_next_ping) {
    Call reading = {0};

    start_with(&reading, "app", 10 * USEC_PER_SEC);
    uint32_t stream = server_expect_request(server);
    ping();
    ping();
    ck_assert_uint_eq(server_expect(server, NGHTTP2_PING).flags, NGHTTP2_FLAG_ACK);
    ck_assert(!server_has_input(server));
    server_reply(server, stream, 0);
    ck_assert_uint_eq(server_expect(server, NGHTTP2_PING).flags, NGHTTP2_FLAG_ACK);
    assert_result(&reading, 0, false);
}

START_TEST(server_that_speaks_another_protocol_fails_the_call) {
    static const char answer[] = "HTTP/1.1 400 Bad Request\r\n\r\n";
    Call call = {0};

    transport_done(&transport);
    transport_init(&transport, SOCKET);
    start(&call);
    _cleanup_close_ int fd = server_accept(listener);
    server_write(fd, answer, strlen(answer));
    assert_result(&call, -EIO, false);
    assert_message(&call, "not valid HTTP/2");
}

START_TEST(socket_that_is_replaced_is_followed) {
    transport_follow_socket(&transport);
    assert_connection_works();

    closep(&listener);
    ck_assert_int_eq(unlink(SOCKET), 0);
    listener = server_listen(SOCKET);
    transport_follow_socket(&transport);
    ck_assert_uint_eq(server_count_until_closed(server, NGHTTP2_HEADERS), 0);
    _unused_ _cleanup_close_ int second = assert_reconnects();
}

START_TEST(forked_child_does_not_keep_the_connection_open) {
    int ends[2];
    char byte = 0;

    ck_assert_int_eq(pipe(ends), 0);
    pid_t child = fork();
    closep(&ends[child == 0]);
    if (child == 0)
        _exit((int)read(ends[0], &byte, 1));

    transport_done(&transport);
    ck_assert_uint_eq(server_count_until_closed(server, NGHTTP2_HEADERS), 0);
    closep(&ends[1]);
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_test(tests, calls_share_one_connection_and_end_in_any_order);
    tcase_add_loop_test(tests, reply_of_any_size_is_read_to_its_end, 0, ELEMENTSOF(reply_sizes));
    tcase_add_test(tests, reply_past_the_limit_ends_only_its_call);
    tcase_add_test(tests, status_comes_in_the_only_header_block);
    tcase_add_loop_test(tests, reply_without_a_valid_status_is_a_failure, 0, 3);
    tcase_add_test(tests, cancelled_call_is_reset_and_others_go_on);
    tcase_add_test(tests, handler_may_start_and_cancel_calls);
    tcase_add_test(tests, call_without_a_server_is_unsent);
    tcase_add_test(tests, call_that_the_server_died_with_counts_as_sent);
    tcase_add_test(tests, call_on_a_connection_that_is_dead_already_is_unsent);
    tcase_add_loop_test(tests, only_a_refused_stream_is_unsent_and_none_is_repeated, 0, 4);
    tcase_add_test(tests, goaway_lets_accepted_calls_end_and_leaves_the_others_unsent);
    tcase_add_test(tests, time_out_gives_up_the_connection_but_not_its_other_calls);
    tcase_add_test(tests, call_that_waits_for_a_window_is_unsent_and_can_be_recalled);
    tcase_add_test(tests, call_behind_a_full_socket_is_unsent_and_can_be_recalled);
    tcase_add_test(tests, early_answer_ends_a_request_that_is_still_being_sent);
    tcase_add_test(tests, call_past_the_servers_limit_does_not_wait_for_another);
    tcase_add_loop_test(tests, ping_is_answered_beside_a_long_call, 0, 2);
    tcase_add_test(tests, ping_is_answered_after_a_short_call_or_at_the_next_ping);
    tcase_add_test(tests, server_that_speaks_another_protocol_fails_the_call);
    tcase_add_test(tests, socket_that_is_replaced_is_followed);
    tcase_add_test(tests, forked_child_does_not_keep_the_connection_open);
    return scratch_run("transport", tests);
}
