/* podmend run: the daemon's signals, watchdog and main loop. */
#include <signal.h>
#include <stdio.h>
#include <sysexits.h>
#include <systemd/sd-daemon.h>

#include "agent/base/crash.h"
#include "agent/base/file.h"
#include "agent/base/http.h"
#include "agent/base/journal.h"
#include "agent/cli/client.h"
#include "agent/cli/verbs.h"
#include "agent/daemon/control.h"
#include "agent/daemon/farewell.h"
#include "agent/daemon/node-condition.h"
#include "agent/store/last-config.h"

/* Enough for the answer to `podmend reload` to leave before the control socket closes. */
#define DRAIN_USEC (100 * USEC_PER_MSEC)

typedef struct Daemon {
    Control *control;
    Manager *manager;
    Config *config; /* between two managers */
    bool reload_wanted, stop;
} Daemon;

static int on_signal(_unused_ sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Daemon *daemon = userdata;

    /* The loop also runs while a manager ends. */
    if (info->ssi_signo == SIGHUP)
        daemon->reload_wanted = true;
    else
        daemon->stop = true;
    return 0;
}

static int watch_signals(Daemon *daemon) {
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    sigset_t set;

    /* SIGCHLD is blocked now, so that libcurl's resolver threads inherit that. */
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    FOREACH(number, numbers, ELEMENTSOF(numbers))
        sigaddset(&set, *number);

    int r = sigprocmask(SIG_BLOCK, &set, NULL) < 0 ? -errno : sd_event_set_watchdog(loop_get(), true);
    FOREACH(number, numbers, ELEMENTSOF(numbers))
        if (r >= 0)
            r = sd_event_add_signal(loop_get(), NULL, *number, on_signal, daemon);
    return r;
}

/* Until it is stopped, has to connect elsewhere, or needs systemd to set up its sandbox again. */
static int run_manager(Daemon *daemon) {
    Manager *manager = daemon->manager;
    Error error;

    /* The sources may not be there yet, and the kubelet must not wait for us to find them. */
    (void)sd_notify(false, "READY=1");
    while (!daemon->stop && !manager->reconnect && !manager->must_restart) {
        if (daemon->reload_wanted) {
            daemon->reload_wanted = false;
            (void)manager_reload(manager, &error);
            continue;
        }

        int r = sd_event_run(loop_get(), USEC_INFINITY);
        if (r < 0) {
            error_format(&error, "the event loop has failed: %s", strerror(-r));
            return client_fail(&error, EXIT_FAILURE);
        }
    }
    if (daemon->stop) {
        farewell_say(manager);
        node_condition_withdraw(manager->node_condition);
    }
    (void)loop_run_until(&daemon->stop, DRAIN_USEC);
    return manager->must_restart && !daemon->stop ? EX_TEMPFAIL : EXIT_SUCCESS;
}

static int serve(Daemon *daemon) {
    daemon->manager = manager_new(TAKE_PTR(daemon->config));
    control_serve(daemon->control, daemon->manager);

    int status = run_manager(daemon);

    control_serve(daemon->control, NULL);
    /* What is on disk counts only after a reload. */
    daemon->config = manager_finish(TAKE_PTR(daemon->manager));
    return status;
}

/* A start is often nobody's doing, as after a reboot, so a bad file has the effect that it has on a reload. */
static Config *load_at_start(void) {
    Config *config = config_load_or_fall_back(NULL, STATE_DIR);
    _cleanup_free_ char *refusal = config_describe_refusal(config);

    if (refusal)
        journal_event(EVENT_RELOAD_FAILED, config->only_reports ? "OnlyReports" : "LastLoaded", "%s", refusal);
    return config;
}

int verb_run(int argc, char **argv) {
    Daemon daemon = {0};
    int status = EXIT_SUCCESS;
    Error error;

    if (!client_parse_arguments(argc, argv, NULL, NULL))
        return EX_USAGE;

    int r = watch_signals(&daemon);
    if (r < 0) {
        error_format(&error, "cannot set up the event loop: %s", strerror(-r));
        return client_fail(&error, EXIT_FAILURE);
    }

    if (control_new(&daemon.control, &error) < 0) /* first, since it shows that nobody else uses the state */
        status = client_fail(&error, EXIT_FAILURE);
    else
        daemon.config = load_at_start();

    crash_arm();
    while (!daemon.stop && status == EXIT_SUCCESS)
        status = serve(&daemon);

    (void)sd_notify(false, "STOPPING=1");
    control_free(daemon.control);
    config_free(daemon.config);
    http_shutdown();
    loop_free();
    return status;
}
