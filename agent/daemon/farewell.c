#include "agent/daemon/farewell.h"

#include "agent/base/journal.h"
#include "agent/config/unit.h"
#include "agent/daemon/publish.h"
#include "policy/observe/health.h"

#define FAREWELL_USEC (5 * USEC_PER_SEC)

typedef struct Farewell {
    size_t n_open, n_failed;
    bool is_done;
} Farewell;

static void on_written(void *userdata, const cJSON *pod, _unused_ const char *refusal) {
    Farewell *farewell = userdata;

    farewell->n_failed += !pod;
    farewell->is_done = --farewell->n_open == 0;
}

static void withdraw_condition(Entry *entry, Farewell *farewell) {
    _cleanup_(outcome_done) Outcome outcome = {0};

    entry_recall_steps(entry);
    status_cancel(&entry->status_writer);
    if (entry->driver.pod)
        health_want_unwatched(entry->driver.pod, &outcome.patch.healthy);
    if (status_patch_is_empty(&outcome.patch))
        return;
    farewell->n_open++;
    (void)status_write(entry->manager->api, &entry->status_writer, entry->driver.pod, &outcome.patch,
                       &(StatusHandlers){on_written, farewell});
}

void farewell_say(Manager *manager) {
    Farewell farewell = {0};
    Entry *entry = NULL;

    if (unit_is_restarting())
        return;

    manager->is_leaving = true;
    LIST_FOREACH(entry, &manager->entries, link)
        withdraw_condition(entry, &farewell);
    publisher_withdraw(manager->publisher);
    if (farewell.n_open > 0)
        (void)loop_run_until(&farewell.is_done, FAREWELL_USEC);

    LIST_FOREACH(entry, &manager->entries, link)
        status_cancel(&entry->status_writer);
    if (farewell.n_open + farewell.n_failed > 0)
        journal_event(EVENT_DEGRADED, "status", "%zu pods keep a condition " CONDITION_HEALTHY " that nothing updates.",
                      farewell.n_open + farewell.n_failed);
}
