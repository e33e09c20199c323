#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>

#include "agent/base/file.h"
#include "agent/base/journal-queue.h"
#include "agent/base/journal.h"
#include "test/unit/support/scratch.h"

#define STDERR_PATH "/mnt/stderr"
#define PADDING 1000
#define N_OVERFLOW 12000 /* more than the socket and the queue hold together */

static char received[16 * KIB];

/* The test's own /run, so that the machine's journal is out of reach. */
static void setup(void) {
    ck_assert_int_eq(mount("run", "/run", "tmpfs", 0, NULL), 0);
    scratch_mkdir("/run/systemd/journal");
    ck_assert_ptr_nonnull(freopen(STDERR_PATH, "w", stderr));
}

static int listen_as_journald(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = JOURNAL_SOCKET};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    (void)unlink(JOURNAL_SOCKET);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static const char *receive(int fd) {
    ssize_t n = 0;

    while ((n = recv(fd, received, sizeof received - 1, 0)) < 0)
        ck_assert_msg(sd_event_run(loop_get(), 30 * USEC_PER_SEC) > 0, "no entry has come");
    received[n] = 0;
    return received;
}

static void assert_has(const char *text, const char *part) {
    ck_assert_msg(strstr(text, part), "\"%.300s\" lacks \"%s\"", text, part);
}

static void assert_silent(int fd) {
    ck_assert_int_lt(recv(fd, received, sizeof received, 0), 0);
}

static void assert_stderr_has(const char *part) {
    _cleanup_free_ char *text = NULL;
    Error error;

    ck_assert_int_eq(fflush(stderr), 0);
    ck_assert_int_eq(file_read(STDERR_PATH, 64 * MIB, &text, NULL, &error), 0);
    assert_has(text, part);
}

static void log_numbered(unsigned n) {
    for (unsigned i = 0; i < n; i++)
        journal_event(EVENT_RELOADED, NULL, "number %u %*s", i, PADDING, "");
}

static void receive_numbered(int fd, uint64_t n) {
    for (unsigned i = 0; i < n; i++) {
        _cleanup_free_ char *expected = xasprintf("MESSAGE=number %u ", i);

        assert_has(receive(fd), expected);
    }
}

START_TEST(entries_above_the_level_are_left_out) {
    _cleanup_close_ int fd = listen_as_journald();

    ck_assert(!journal_wants_debug());
    journal_debug(NULL, "hidden");
    journal_set_level(LOG_WARNING);
    journal_event(EVENT_RELOADED, NULL, "hidden");
    journal_event(EVENT_DEGRADED, "pods", "shown");
    assert_has(receive(fd), "MESSAGE=shown\n");
    assert_silent(fd);
}

START_TEST(a_debug_entry_names_its_pod_and_is_no_event) {
    _cleanup_close_ int fd = listen_as_journald();
    char namespace[] = "shop", name[] = "web", uid[] = "u1";

    journal_set_level(LOG_DEBUG);
    ck_assert(journal_wants_debug());
    journal_debug(&(PodRef){.namespace = namespace, .name = name, .uid = uid}, "waits %d s", 3);
    ck_assert_str_eq(receive(fd), "POD_NAMESPACE=shop\nPOD_NAME=web\nPOD_UID=u1\nMESSAGE=shop/web: waits 3 s\n"
                                  "SYSLOG_IDENTIFIER=podmend\nPRIORITY=7\n");
    journal_debug(NULL, "two\nlines");
    ck_assert_str_eq(receive(fd), "MESSAGE=two\\x0alines\nSYSLOG_IDENTIFIER=podmend\nPRIORITY=7\n");
}

static void count_call(void *userdata) {
    (*(uint64_t *)userdata)++;
}

START_TEST(an_overflow_keeps_the_oldest_in_order_and_is_reported_once) {
    _cleanup_close_ int fd = listen_as_journald();
    uint64_t n_calls = 0;

    journal_watch_drops(count_call, &n_calls);
    log_numbered(N_OVERFLOW);
    uint64_t n_dropped = journal_count_dropped();
    ck_assert_uint_gt(n_dropped, 0);
    ck_assert_uint_eq(n_calls, n_dropped);
    ck_assert_uint_gt(N_OVERFLOW - n_dropped, JOURNAL_QUEUE_MAX / PADDING / 2);

    receive_numbered(fd, N_OVERFLOW - n_dropped);
    _cleanup_free_ char *count = xasprintf(" %" PRIu64 " entries", n_dropped);
    assert_has(receive(fd), count);
    assert_has(received, "PODMEND_EVENT=Degraded\n");
    assert_has(received, "PODMEND_REASON=journal\n");
    journal_flush();
    assert_silent(fd);
}

START_TEST(debug_entries_leave_room_for_events) {
    _cleanup_close_ _unused_ int fd = listen_as_journald();

    journal_set_level(LOG_DEBUG);
    for (unsigned i = 0; i < N_OVERFLOW; i++)
        journal_debug(NULL, "%*s", PADDING, "");
    uint64_t n_dropped = journal_count_dropped();
    ck_assert_uint_gt(n_dropped, 0);
    log_numbered(100);
    ck_assert_uint_eq(journal_count_dropped(), n_dropped);
}

START_TEST(entries_wait_while_the_socket_is_made_anew) {
    int fd = listen_as_journald();

    log_numbered(1);
    receive_numbered(fd, 1);
    ck_assert_int_eq(close(fd), 0);
    log_numbered(3);
    ck_assert_int_eq(unlink(JOURNAL_SOCKET), 0);
    log_numbered(2);

    _cleanup_close_ int again = listen_as_journald();
    receive_numbered(again, 3);
    receive_numbered(again, 2);
    ck_assert_uint_eq(journal_count_dropped(), 0);
}

START_TEST(without_a_journal_nothing_waits) {
    log_numbered(N_OVERFLOW);
    ck_assert_uint_eq(journal_count_dropped(), 0);
    assert_stderr_has("number 0 ");

    _cleanup_close_ int fd = listen_as_journald();
    journal_flush();
    assert_silent(fd);
}

START_TEST(a_flush_sends_what_waits) {
    int fd = listen_as_journald();

    log_numbered(1);
    ck_assert_int_eq(close(fd), 0);
    journal_event(EVENT_RELOADED, NULL, "last");

    _cleanup_close_ int again = listen_as_journald();
    journal_flush();
    ck_assert_int_gt(recv(again, received, sizeof received - 1, 0), 0);
    assert_has(received, "MESSAGE=last\n");
}

START_TEST(a_flush_gives_up_and_says_so) {
    _cleanup_close_ _unused_ int fd = listen_as_journald();

    log_numbered(N_OVERFLOW);
    usec_t start_usec = clock_monotonic();
    journal_flush();
    ck_assert_uint_lt(clock_monotonic() - start_usec, 10 * USEC_PER_SEC);

    _cleanup_free_ char *count = xasprintf(" %" PRIu64 " entries", journal_count_dropped());
    assert_stderr_has(count);
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_checked_fixture(tests, setup, NULL);
    tcase_add_test(tests, entries_above_the_level_are_left_out);
    tcase_add_test(tests, a_debug_entry_names_its_pod_and_is_no_event);
    tcase_add_test(tests, an_overflow_keeps_the_oldest_in_order_and_is_reported_once);
    tcase_add_test(tests, debug_entries_leave_room_for_events);
    tcase_add_test(tests, entries_wait_while_the_socket_is_made_anew);
    tcase_add_test(tests, without_a_journal_nothing_waits);
    tcase_add_test(tests, a_flush_sends_what_waits);
    tcase_add_test(tests, a_flush_gives_up_and_says_so);
    return scratch_run("journal", tests);
}
