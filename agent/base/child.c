#include "agent/base/child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "agent/base/file.h"
#include "agent/base/loop.h"

#define REAP_PATIENCE_MSEC 50

struct Child {
    Child **slot;
    ChildJob job;
    pid_t pid;
    int fd;
    sd_event_source *exit_source, *output_source;
    Timer timeout;
    char *output;
    size_t size;
    int killed_for; /* a negative errno */
};

static void child_free(Child *child) {
    sd_event_source_disable_unref(child->exit_source);
    sd_event_source_disable_unref(child->output_source);
    timer_done(&child->timeout);
    closep(&child->fd);
    free(child->output);
    free(child);
}

static void child_kill(Child *child, int why) {
    child->killed_for = why;
    (void)kill(child->pid, SIGKILL);
}

static void collect_output(Child *child) {
    char buffer[4096];
    ssize_t n = 0;

    while ((n = read(child->fd, buffer, sizeof buffer)) > 0) {
        if (child->size + (size_t)n > child->job.output_max) {
            child_kill(child, -EFBIG);
            n = 0;
            break;
        }
        child->output = xrealloc(child->output, child->size + (size_t)n + 1);
        memcpy(child->output + child->size, buffer, (size_t)n);
        child->size += (size_t)n;
        child->output[child->size] = 0;
    }
    if (n == 0)
        (void)sd_event_source_set_enabled(child->output_source, SD_EVENT_OFF);
}

static int on_output(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events, void *userdata) {
    collect_output(userdata);
    return 0;
}

static void on_timeout(void *userdata) {
    child_kill(userdata, -ETIMEDOUT);
}

/* sd-event reaps the child after this. */
static int on_child_exit(_unused_ sd_event_source *source, const siginfo_t *info, void *userdata) {
    Child *child = userdata;

    collect_output(child);
    int status = info->si_code == CLD_EXITED ? info->si_status : -EINTR;
    *child->slot = NULL;
    child->job.done(child->job.userdata, child->killed_for < 0 ? child->killed_for : status,
                    child->output ? child->output : "");
    child_free(child);
    return 0;
}

static _Noreturn void child_main(const ChildJob *job, int output) {
    int null = open("/dev/null", O_RDWR);
    int input = job->input_fd != 0 ? job->input_fd : null;
    sigset_t none;

    if (job->finish_on_stop)
        (void)signal(SIGTERM, SIG_IGN);
    (void)signal(SIGPIPE, SIG_DFL);
    sigemptyset(&none);
    if (null < 0 || dup2(output, STDOUT_FILENO) < 0 || dup2(input, STDIN_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0 ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO + 1);
    _exit(job->run(job->argument));
}

static int on_late_exit(_unused_ sd_event_source *source, _unused_ const siginfo_t *info, _unused_ void *userdata) {
    return 0;
}

/* One that is stuck in the kernel is left to the loop. It runs no code of ours again. */
static void kill_and_reap(pid_t pid) {
    (void)kill(pid, SIGKILL);
    for (int i = 0; i < REAP_PATIENCE_MSEC; i++) {
        if (waitpid(pid, NULL, WNOHANG) != 0)
            return;
        (void)usleep(USEC_PER_MSEC);
    }
    (void)sd_event_add_child(loop_get(), NULL, pid, WEXITED, on_late_exit, NULL);
}

int child_start(Child **slot, const ChildJob *job) {
    sigset_t exits;
    int ends[2];

    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    if (sigprocmask(SIG_BLOCK, &exits, NULL) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -errno;

    _cleanup_close_ int write_end = ends[1];
    Child *child = NEW(Child);
    *child = (Child){.slot = slot, .job = *job, .fd = ends[0], .pid = fork()};
    if (child->pid == 0)
        child_main(job, write_end);

    int r = child->pid < 0 || fcntl(child->fd, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
    if (r >= 0)
        r = sd_event_add_io(loop_get(), &child->output_source, child->fd, EPOLLIN, on_output, child);
    if (r >= 0)
        r = sd_event_add_child(loop_get(), &child->exit_source, child->pid, WEXITED, on_child_exit, child);
    if (r < 0) {
        if (child->pid > 0)
            kill_and_reap(child->pid);
        child_free(child);
        return r;
    }

    timer_init(&child->timeout, on_timeout, child);
    if (job->timeout_usec > 0)
        timer_set(&child->timeout, job->timeout_usec);
    *slot = child;
    return 0;
}

void child_cancel(Child **slot) {
    Child *child = TAKE_PTR(*slot);

    if (!child)
        return;
    pid_t pid = child->pid;
    child_free(child);
    kill_and_reap(pid);
}
