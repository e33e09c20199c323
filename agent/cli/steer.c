/* reload, pause and resume. */
#include <stdio.h>
#include <sys/stat.h>
#include <sysexits.h>

#include "agent/cli/client.h"
#include "agent/cli/verbs.h"
#include "agent/daemon/protocol.h"
#include "agent/kube/node.h"
#include "agent/store/ledger.h"
#include "agent/store/rescue.h"

#define PAUSE_PATH STATE_DIR "/" LEDGER_PAUSE_FILE

int verb_reload(int argc, char **argv) {
    _cleanup_json_ cJSON *reply = NULL;
    Error error;

    if (!client_parse_arguments(argc, argv, NULL, NULL))
        return EX_USAGE;

    int r = client_ask(CONTROL_RELOAD, &reply, &error);
    return r < 0 ? client_fail(&error, r == -EREMOTEIO ? EX_CONFIG : EXIT_FAILURE) : EXIT_SUCCESS;
}

static int write_pause(bool paused, Error *error) {
    if (geteuid() != 0)
        return error_set(error, -EPERM, "only root may pause and resume");
    (void)mkdir(STATE_DIR, 0700);
    if (!paused)
        (void)unlink(RESCUE_DIR "/" LEDGER_PAUSE_FILE);
    /* Empty, so that it fits on a full disk. */
    return paused ? file_replace(PAUSE_PATH, "", 0600, true, error) : file_remove(PAUSE_PATH, error);
}

/* The file is the switch, so it works with the daemon down. A daemon that runs has seen it when this succeeds. */
static int set_pause(int argc, char **argv, bool paused) {
    _cleanup_json_ cJSON *agent = NULL;
    Error error;

    if (!client_parse_arguments(argc, argv, NULL, NULL))
        return EX_USAGE;
    if (write_pause(paused, &error) < 0) {
        if (paused && geteuid() == 0)
            error_format(&error, "%s; use systemctl stop podmend, or give the Node the annotation " ANNOTATION_PAUSED,
                         error.message);
        return client_fail(&error, EXIT_FAILURE);
    }

    int r = client_ask(paused ? CONTROL_CHECK_PAUSE : CONTROL_RESUME, &agent, &error);
    if (r < 0 && r != -ESRCH) {
        error_format(&error, "the change is on disk but not confirmed: %s", error.message);
        return client_fail(&error, EXIT_FAILURE);
    }

    if (paused)
        puts("Paused: nothing is restarted or deleted on this node until podmend resume.");
    else if (json_true(agent, "pausedByAnnotation"))
        puts("Still paused: the Node has the annotation " ANNOTATION_PAUSED ".");
    else
        puts("Resumed.");
    if (r == -ESRCH)
        puts("The daemon is not running; this applies when it starts.");
    return EXIT_SUCCESS;
}

int verb_pause(int argc, char **argv) {
    return set_pause(argc, argv, true);
}

int verb_resume(int argc, char **argv) {
    return set_pause(argc, argv, false);
}
