#include "agent/daemon/pausing.h"

#include "agent/daemon/metrics.h"
#include "agent/daemon/publish.h"
#include "agent/daemon/report.h"
#include "agent/daemon/upkeep.h"
#include "basic/timespan.h"
#include "policy/state/describe.h"

/* The end of a pause is a time on the wall clock, which may step. */
#define RECHECK_USEC USEC_PER_MINUTE

static void on_timer(void *userdata) {
    pausing_check(userdata);
}

void pausing_init(Manager *manager) {
    timer_init(&manager->pause_timer, on_timer, manager);
}

void pausing_done(Manager *manager) {
    timer_done(&manager->pause_timer);
    pause_done(&manager->pause);
}

/* A pause that has ended keeps its file, which the next command may be replacing just now. */
static void read_command(Manager *manager) {
    _cleanup_free_ char *text = xstrdup(upkeep_read_pause(manager->upkeep));
    Pause *pause = &manager->pause;
    usec_t now = clock_wall();

    pause_done(pause);
    if (text)
        *pause = pause_decode(text);
    manager->paused_locally = text && (pause->until_wall_usec == 0 || now < pause->until_wall_usec);
    if (!manager->paused_locally)
        pause_done(pause);
    if (pause->until_wall_usec != 0)
        timer_set(&manager->pause_timer, MIN(pause->until_wall_usec - now, RECHECK_USEC));
}

static void report_paused(Manager *manager) {
    const Pause *pause = &manager->pause;
    _cleanup_free_ char *message = xstrdup("Paused");

    if (pause->until_wall_usec != 0 && !(manager->node && manager->node->paused))
        string_extend(&message, " ", "for %s", FORMAT_SPAN(span_round(usec_sub(pause->until_wall_usec, clock_wall()))));
    if (pause->reason)
        string_extend(&message, " ", "(%s)", pause->reason);
    string_extend(&message, ": ", "%s",
                  manager->paused_fully ? "nothing is restarted or deleted. Reports and label holds go on."
                                        : "no automatic action. Requests, releases, reports and label holds go on.");
    report_node(manager, EVENT_PAUSED, manager->paused_locally ? "Command" : "Annotation", message);
}

void pausing_check(Manager *manager) {
    read_command(manager);

    bool by_annotation = manager->node && manager->node->paused;
    bool paused = manager->paused_locally || by_annotation;
    bool fully = by_annotation || (paused && !manager->pause.only_automatic);
    if (paused == manager->paused && fully == manager->paused_fully)
        return;

    manager->paused = paused;
    manager->paused_fully = fully;
    manager_recall_steps(manager);
    if (paused)
        report_paused(manager);
    else
        report_node(manager, EVENT_RESUMED, NULL, "Resumed.");
    manager_notify_status(manager);
    metrics_touch(manager->metrics);
    publisher_touch(manager->publisher);
    manager_wake_all(manager);
}
