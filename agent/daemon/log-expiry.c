#include "agent/daemon/log-expiry.h"

#include "agent/base/child.h"
#include "agent/store/saved-logs.h"

#define PRUNE_TIMEOUT_USEC USEC_PER_MINUTE
#define STATUS_NONE_LEFT 3

struct LogExpiry {
    Manager *manager;
    Timer timer;
    Child *child;
};

void log_expiry_run(LogExpiry *expiry) {
    timer_set(&expiry->timer, 0);
}

void log_expiry_arm(LogExpiry *expiry) {
    usec_t tenth = expiry->manager->config->evidence_max_age_usec / 10;

    timer_advance(&expiry->timer, MAX(MIN(tenth, USEC_PER_HOUR), USEC_PER_SEC));
}

static int child_prune(void *argument) {
    const Config *config = argument;
    LogBounds bounds = {config->evidence_max_use, config->evidence_max_age_usec};

    return saved_logs_prune(SAVED_LOGS_DIR, bounds) == 0 ? STATUS_NONE_LEFT : EXIT_SUCCESS;
}

static void on_pruned(void *userdata, int status, _unused_ const char *output) {
    if (status != STATUS_NONE_LEFT)
        log_expiry_arm(userdata);
}

static void on_timer(void *userdata) {
    LogExpiry *expiry = userdata;

    if (access(SAVED_LOGS_DIR, F_OK) < 0)
        return;
    child_cancel(&expiry->child);
    if (child_start(&expiry->child, &(ChildJob){
                                        .run = child_prune,
                                        .argument = expiry->manager->config,
                                        .timeout_usec = PRUNE_TIMEOUT_USEC,
                                        .done = on_pruned,
                                        .userdata = expiry,
                                    }) < 0)
        log_expiry_arm(expiry);
}

LogExpiry *log_expiry_new(Manager *manager) {
    LogExpiry *expiry = NEW(LogExpiry);

    expiry->manager = manager;
    timer_init(&expiry->timer, on_timer, expiry);
    log_expiry_run(expiry);
    return expiry;
}

void log_expiry_free(LogExpiry *expiry) {
    if (!expiry)
        return;
    child_cancel(&expiry->child);
    timer_done(&expiry->timer);
    free(expiry);
}
