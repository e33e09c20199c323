/* The step queue and the executor, on the real loop and the real API client. The runtime is a transport whose calls the
 * test ends, and the API server a port that never answers, so that a request stays unsent. */
#include <arpa/inet.h>
#include <stdio.h>

#include "agent/act/executor.h"
#include "agent/base/file.h"
#include "agent/base/http.h"
#include "agent/base/loop.h"
#include "test/unit/support/scratch.h"

#define PATIENCE_USEC (60 * USEC_PER_SEC)
#define GRPC_UNAVAILABLE 14

static struct {
    StepQueue queue;
    Executor executor;
    Timer send_by_timer;
    Config *config;
    Api *api;
    Pod *pod;
    RuntimeView view;
    usec_t view_usec;
    int listener;
    uint16_t port;

    CriCall *call; /* the one that is open */
    bool call_is_sent;
    unsigned n_calls, n_confirms, n_refreshes, n_results;
    bool has_result;
    StepResult result;
    Error message;
} rig;

static Step stop = {.kind = STEP_STOP, .id = (char *)"app-0", .timeout_usec = USEC_PER_SEC};
static Step hook = {.kind = STEP_HOOK, .id = (char *)"app-0", .timeout_usec = PATIENCE_USEC};

static void *stream_open(_unused_ void *context, _unused_ const char *method, _unused_ const uint8_t *request,
                         _unused_ size_t size, _unused_ uint64_t timeout_usec, CriCall *call) {
    rig.n_calls++;
    return rig.call = call;
}

static void stream_close(_unused_ void *stream) {
    rig.call = NULL;
}

static bool stream_is_sent(_unused_ const void *stream) {
    return rig.call_is_sent;
}

static const CriTransport transport = {stream_open, stream_close, stream_is_sent, NULL};

static void end_call(int grpc_status) {
    static const uint8_t empty_message[5] = {0};

    if (grpc_status == 0)
        cri_call_receive(rig.call, empty_message, sizeof empty_message);
    cri_call_finish(TAKE_PTR(rig.call), grpc_status, "made up");
}

static Subject subject(_unused_ void *userdata) {
    return (Subject){.pod = rig.pod, .view = &rig.view, .config = rig.config};
}

static void confirm(_unused_ void *userdata) {
    rig.n_confirms++;
}

static void refresh_view(_unused_ void *userdata) {
    rig.n_refreshes++;
}

static void finished(_unused_ void *userdata, _unused_ const QueuedStep *queued, StepResult result,
                     const char *message) {
    error_format(&rig.message, "%s", string_or(message, ""));
    rig.n_results++;
    rig.has_result = true;
    rig.result = result;
}

static usec_t now(_unused_ void *userdata) {
    return clock_now();
}

static usec_t view_usec(_unused_ void *userdata) {
    return rig.view_usec;
}

static void expire_at(_unused_ void *userdata, usec_t when) {
    timer_advance(&rig.send_by_timer, usec_sub(when, clock_now()));
}

static void expire(_unused_ void *userdata) {
    step_queue_expire(&rig.queue);
}

static void start(_unused_ void *userdata, QueuedStep *queued) {
    executor_start(&rig.executor, queued);
}

static const StepHandlers handlers = {now,   view_usec,           refresh_view,   expire_at,
                                      start, operation_is_unsent, operation_free, NULL};

static void listen_on_loopback(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;

    rig.listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    ck_assert(bind(rig.listener, (struct sockaddr *)&address, size) == 0 && listen(rig.listener, 8) == 0 &&
              getsockname(rig.listener, (struct sockaddr *)&address, &size) == 0);
    rig.port = ntohs(address.sin_port);
}

static void setup(void) {
    listen_on_loopback();
    _cleanup_free_ char *kubeconfig = xasprintf("current-context: c\n"
                                                "contexts: [{name: c, context: {cluster: c, user: u}}]\n"
                                                "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:%u'}}]\n"
                                                "users: [{name: u, user: {token: t}}]\n",
                                                rig.port);
    scratch_write("/mnt/kubeconfig", kubeconfig);
    rig.config = config_new();
    rig.config->kubeconfig = xstrdup("/mnt/kubeconfig");
    rig.config->node_name = xstrdup("node");
    rig.api = api_new(rig.config);

    rig.pod = NEW(Pod);
    rig.pod->ref = (PodRef){.namespace = xstrdup("shop"), .name = xstrdup("web"), .uid = xstrdup("uid")};
    rig.pod->ip = xstrdup("127.0.0.1");
    *APPEND(rig.pod->containers, rig.pod->n_containers) =
        (Container){.name = xstrdup("app"), .pre_stop = {.kind = HOOK_HTTP, .port = rig.port}};
    *APPEND(rig.view.instances, rig.view.n_instances) = (Instance){.id = xstrdup("app-0"), .name = xstrdup("app")};
    rig.executor = (Executor){rig.api, &transport, subject, confirm, NULL, NULL};
    rig.queue = (StepQueue){.handlers = &handlers, .finished = finished};
    timer_init(&rig.send_by_timer, expire, NULL);
}

static void teardown(void) {
    step_queue_clear(&rig.queue);
    timer_done(&rig.send_by_timer);
    ck_assert_ptr_null(rig.call);
    api_free(rig.api);
    config_free(rig.config);
    pod_free(rig.pod);
    runtime_view_done(&rig.view);
    closep(&rig.listener);
    http_shutdown();
}

static usec_t list(const Step *step) {
    return step_queue_sync(&rig.queue, step, step ? 1 : 0);
}

static void assert_one_result(StepResult result) {
    ck_assert(loop_run_until(&rig.has_result, PATIENCE_USEC));
    ck_assert_uint_eq(rig.n_results, 1);
    ck_assert_int_eq(rig.result, result);
}

static void run_loop_briefly(usec_t began) {
    ck_assert_uint_lt(clock_monotonic(), began + PATIENCE_USEC);
    ck_assert_int_ge(sd_event_run(loop_get(), USEC_PER_MSEC), 0);
}

static int await_connection(void) {
    int fd = -1;

    for (usec_t began = clock_monotonic(); (fd = accept4(rig.listener, NULL, NULL, SOCK_NONBLOCK)) < 0;)
        run_loop_briefly(began);
    return fd;
}

static void take_back(int how) {
    if (how == 0)
        (void)list(NULL);
    else
        step_queue_recall(&rig.queue);
}

START_TEST(step_that_runs_is_not_started_again) {
    (void)list(&stop);
    (void)list(&stop);
    ck_assert_uint_eq(rig.n_calls, 1);
    end_call(0);
    assert_one_result(STEP_DONE);
    ck_assert_uint_eq(rig.n_refreshes, 1);
}

START_TEST(call_that_has_not_left_is_dropped) {
    (void)list(&stop);
    take_back(_i);
    ck_assert_ptr_null(rig.call);
    ck_assert(rig.has_result);
    assert_one_result(STEP_DROPPED);
}

START_TEST(call_that_has_left_is_seen_through) {
    (void)list(&stop);
    rig.call_is_sent = true;
    take_back(_i);
    ck_assert_uint_eq(rig.n_results, 0);
    end_call(0);
    assert_one_result(STEP_DONE);
}

START_TEST(call_that_found_no_runtime_counts_as_dropped) {
    (void)list(&stop);
    end_call(CRI_UNSENT);
    assert_one_result(STEP_DROPPED);
}

START_TEST(retry_waits_for_a_newer_view_and_its_time_and_can_be_dropped) {
    (void)list(&stop);
    end_call(GRPC_UNAVAILABLE);
    assert_one_result(STEP_FAILED);
    ck_assert_uint_eq(list(&stop), USEC_INFINITY);
    ck_assert_uint_eq(rig.n_calls, 1);
    step_queue_recall(&rig.queue);
    ck_assert(rig.n_results == 2 && rig.result == STEP_DROPPED);

    rig.view_usec = clock_now();
    for (usec_t began = clock_monotonic(); list(&stop) != USEC_INFINITY; run_loop_briefly(began))
        ck_assert_uint_eq(rig.n_calls, 1);
    ck_assert_uint_eq(rig.n_calls, 2);
}

START_TEST(eviction_is_dropped_while_it_is_queued_or_connecting) {
    bool connecting = _i >= 2;

    (void)list(&(Step){.kind = STEP_EVICT});
    _cleanup_close_ int connection = connecting ? await_connection() : -1;
    ck_assert(rig.n_results == 0 && (connection >= 0) == connecting);
    take_back(_i % 2);
    ck_assert(rig.has_result);
    assert_one_result(STEP_DROPPED);
}

START_TEST(eviction_is_dropped_at_its_send_by_time) {
    usec_t send_by = clock_now() + (_i == 0 ? 0 : 200 * USEC_PER_MSEC);

    (void)list(&(Step){.kind = STEP_EVICT, .send_by_usec = send_by});
    assert_one_result(STEP_DROPPED);
    ck_assert_str_eq(rig.message.message, "its evidence has grown too old");
    ck_assert_uint_ge(clock_now(), send_by);
}

START_TEST(each_step_is_dropped_at_its_own_send_by_time) {
    usec_t began = clock_now();
    const Step steps[] = {{.kind = STEP_EVICT, .send_by_usec = began + 400 * USEC_PER_MSEC},
                          {.kind = STEP_STOP, .id = stop.id, .send_by_usec = began + 100 * USEC_PER_MSEC}};

    (void)step_queue_sync(&rig.queue, steps, ELEMENTSOF(steps));
    for (usec_t since = clock_monotonic(); rig.n_results < 2;)
        run_loop_briefly(since);
    ck_assert(rig.result == STEP_DROPPED && !rig.call);
    ck_assert_uint_ge(clock_now(), steps[0].send_by_usec);
    ck_assert_uint_lt(clock_now(), began + 5 * USEC_PER_SEC); /* and not by the request's timeout */
}

START_TEST(reading_is_not_recalled) {
    (void)list(&(Step){.kind = STEP_CONFIRM});
    step_queue_recall(&rig.queue);
    ck_assert(rig.n_confirms == 1 && rig.n_results == 0);
    step_queue_confirmed(&rig.queue, true, NULL);
    assert_one_result(STEP_DONE);
}

static void serve_hook(const char *path, const char *status, const char *location) {
    _cleanup_close_ int fd = await_connection();
    _cleanup_free_ char *expected = xasprintf("GET %s ", path);
    char request[KIB] = "";

    for (usec_t began = clock_monotonic(); read(fd, request, sizeof request - 1) < 0;)
        run_loop_briefly(began);
    ck_assert_ptr_nonnull(startswith(request, expected));
    ck_assert_int_gt(dprintf(fd, "HTTP/1.1 %s\r\nLocation: %s\r\nContent-Length: 0\r\n\r\n", status, location), 0);
}

START_TEST(hook_follows_a_redirect_to_the_pod) {
    (void)list(&hook);
    serve_hook("/", "301 Moved", "/drain");
    serve_hook("/drain", "200 OK", "/no-redirect");
    assert_one_result(STEP_DONE);
}

START_TEST(hook_follows_no_redirect_to_another_host) {
    /* The same listener under another name, where a request would be seen. */
    _cleanup_free_ char *elsewhere = xasprintf("http://localhost:%u/", rig.port);

    (void)list(&hook);
    serve_hook("/", "302 Found", elsewhere);
    assert_one_result(STEP_DONE);
    ck_assert_int_lt(accept(rig.listener, NULL, NULL), 0);
}

START_TEST(hook_gives_up_after_ten_requests) {
    (void)list(&hook);
    for (unsigned n = 0; n < 10; n++)
        serve_hook("/", "307 Again", "/");
    assert_one_result(STEP_FAILED);
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_test(tests, step_that_runs_is_not_started_again);
    tcase_add_loop_test(tests, call_that_has_not_left_is_dropped, 0, 2);
    tcase_add_loop_test(tests, call_that_has_left_is_seen_through, 0, 2);
    tcase_add_test(tests, call_that_found_no_runtime_counts_as_dropped);
    tcase_add_test(tests, retry_waits_for_a_newer_view_and_its_time_and_can_be_dropped);
    tcase_add_loop_test(tests, eviction_is_dropped_while_it_is_queued_or_connecting, 0, 4);
    tcase_add_loop_test(tests, eviction_is_dropped_at_its_send_by_time, 0, 2);
    tcase_add_test(tests, each_step_is_dropped_at_its_own_send_by_time);
    tcase_add_test(tests, reading_is_not_recalled);
    tcase_add_test(tests, hook_follows_a_redirect_to_the_pod);
    tcase_add_test(tests, hook_follows_no_redirect_to_another_host);
    tcase_add_test(tests, hook_gives_up_after_ten_requests);
    return scratch_run("executor", tests);
}
