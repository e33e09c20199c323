#include "agent/base/crash.h"

#include <fcntl.h>
#include <signal.h>

#include "agent/base/file.h"
#include "agent/base/loop.h"

static const char *armed;
static pid_t daemon_pid;

void crash_arm(void) {
    armed = getenv("PODMEND_CRASH_AT");
    daemon_pid = getpid();
}

void crash_point(const char *name) {
    if (!armed || !streq(armed, name))
        return;

    _cleanup_free_ char *marker = xasprintf(RUNTIME_DIR "/crashed-%s", name);
    _cleanup_close_ int fd = open(marker, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0) {
        (void)kill(daemon_pid, SIGKILL);
        (void)raise(SIGKILL);
    }
}

void crash_point_at(const char *when, const char *what) {
    if (!armed)
        return;

    _cleanup_free_ char *name = xasprintf("%s-%s", when, what);
    crash_point(name);
}

static int on_soon(_unused_ sd_event_source *source, _unused_ uint64_t usec, _unused_ void *userdata) {
    crash_point(armed);
    return 0;
}

void crash_point_soon(const char *name) {
    if (armed && streq(armed, name))
        (void)sd_event_add_time_relative(loop_get(), NULL, CLOCK_MONOTONIC, 500 * USEC_PER_MSEC, 1, on_soon, NULL);
}
