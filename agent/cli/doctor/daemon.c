/* The other checks run outside the unit's sandbox and environment, so only the daemon knows what works inside. */
#include "agent/cli/doctor/doctor.h"

#include <unistd.h>

#include "agent/base/loop.h"
#include "agent/cli/client.h"
#include "agent/cli/pending.h"
#include "agent/daemon/protocol.h"

#define RETRY_USEC (100 * USEC_PER_MSEC)

/* A source that is down without a reason has not been tried yet. */
static bool is_starting(const cJSON *status) {
    JSON_FOREACH(source, json_get(status, "sources"))
        if (!json_true(source, "up") && isempty(json_string(source, "detail")))
            return true;
    return false;
}

static int ask_once_started(cJSON **ret, Error *error) {
    usec_t deadline_usec = clock_monotonic() + DOCTOR_TIMEOUT_USEC;

    for (;;) {
        _cleanup_json_ cJSON *status = NULL;
        int r = client_ask(CONTROL_STATUS, &status, error);

        if (r < 0 || !is_starting(status) || clock_monotonic() >= deadline_usec) {
            *ret = TAKE_PTR(status);
            return r;
        }
        (void)usleep(RETRY_USEC);
    }
}

static void check_sources(Doctor *doctor, const cJSON *status) {
    _cleanup_free_ char *down = NULL;

    JSON_FOREACH(source, json_get(status, "sources"))
        if (!json_true(source, "up"))
            string_extend(&down, "; ", "its source \"%s\" is down: %s", source->string,
                          string_or(json_string(source, "detail"), "no answer yet"));
    if (down)
        doctor_note(doctor, "daemon", FINDING_FAILED,
                    "It takes no action, and keeps trying. If all else passes, look at the unit's sandbox and "
                    "environment: systemctl cat podmend",
                    "%s", down);
    else
        doctor_note(doctor, "daemon", FINDING_OK, NULL, "it runs, and all of its sources are up");
}

void doctor_check_daemon(Doctor *doctor) {
    _cleanup_json_ cJSON *status = NULL;
    Error error;
    int r = ask_once_started(&status, &error);

    if (r < 0) {
        doctor_note(doctor, "daemon", r == -ESRCH ? FINDING_WARNING : FINDING_FAILED,
                    r == -ESRCH ? "Start it: systemctl enable --now podmend" : "See journalctl -u podmend", "%s",
                    error.message);
        return;
    }

    if (json_string(status, "configRefused"))
        doctor_note(doctor, "in-force", json_true(status, "configLoaded") ? FINDING_WARNING : FINDING_FAILED, NULL,
                    "%s", json_string(status, "configRefused"));

    _cleanup_(strv_done) Strv pending = pending_changes(status);
    FOREACH(sentence, pending.items, pending.n)
        doctor_note(doctor, "not-loaded", FINDING_WARNING, NULL, "%s", *sentence);
    check_sources(doctor, status);
}
