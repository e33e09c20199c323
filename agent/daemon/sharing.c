#include "agent/daemon/sharing.h"

#include "agent/base/journal.h"
#include "agent/base/pace.h"
#include "agent/kube/shared-codec.h"
#include "agent/kube/shared-link.h"
#include "agent/kube/shared-sweep.h"
#include "agent/kube/watch.h"

/* The pods of a node arrive in bursts, and each new set of groups costs a list and a watch. */
#define REGROUP_DELAY_USEC (100 * USEC_PER_MSEC)
#define REGROUP_PACE_USEC (5 * USEC_PER_SEC)
#define REGROUP_BURST 5
#define SWEEP_INTERVAL_USEC (6 * USEC_PER_HOUR)
#define SWEEP_DELAY_USEC (10 * USEC_PER_SEC)
#define SWEEP_PACE_USEC (10 * USEC_PER_MINUTE)

struct Sharing {
    Manager *manager;
    Shared shared;
    SharedLink *link;

    Timer regroup_timer;
    usec_t regroup_pace_usec;
    char *watch_path;
    Watch *watch; /* only tells of changes; the record itself is read anew, with the server's time */
    bool watch_is_down;

    Timer sweep_timer;
    usec_t sweep_pace_usec;
    usec_t sweeps_until_usec; /* a node that has used a record sweeps once more */
    Sweep sweep;
};

void sharing_touch(Sharing *sharing) {
    shared_link_touch(sharing->link);
}

void sharing_recall(Sharing *sharing) {
    shared_link_recall(sharing->link);
}

static void on_finished(void *userdata, const char *name) {
    Sharing *sharing = userdata;
    Entry *entry = NULL;

    sharing->sweeps_until_usec = clock_monotonic() + SWEEP_INTERVAL_USEC;
    LIST_FOREACH(entry, &sharing->manager->entries, link)
        if (entry->driver.deletion.cause != CAUSE_NONE || cause_has(entry->driver.restart.cause, CAUSE_IS_PLANNED) ||
            streq(entry->driver.policy.group, name))
            entry_wake(entry);
}

/* Whoever adds a record clears out the expired ones, so that they never fill the quota. */
static void on_created(void *userdata) {
    Sharing *sharing = userdata;

    if (pace_take(&sharing->sweep_pace_usec, SWEEP_PACE_USEC, 1, clock_monotonic()) == 0)
        timer_advance(&sharing->sweep_timer, jitter(SWEEP_DELAY_USEC));
}

static void on_sweep_timer(void *userdata) {
    Sharing *sharing = userdata;

    if (sharing->watch || clock_monotonic() < sharing->sweeps_until_usec)
        sweep_start(&sharing->sweep);
    timer_set(&sharing->sweep_timer, jitter(SWEEP_INTERVAL_USEC));
}

static int on_record(void *userdata, const cJSON *object, WatchChange change, _unused_ Error *error) {
    Sharing *sharing = userdata;

    shared_ring(&sharing->shared, json_string(object, "metadata.name"),
                change == WATCH_DELETED ? NULL : json_string(object, "metadata.resourceVersion"));
    sharing_touch(sharing);
    return 0;
}

static void on_listed(void *userdata) {
    Sharing *sharing = userdata;

    if (sharing->watch_is_down)
        journal_event(EVENT_RESTORED, "shared", "The records of the node's groups are watched again.");
    sharing->watch_is_down = false;
    shared_ring_all(&sharing->shared);
    sharing_touch(sharing);
}

static void on_watch_failed(void *userdata, const char *message) {
    Sharing *sharing = userdata;

    if (!sharing->watch_is_down)
        journal_event(EVENT_DEGRADED, "shared",
                      "The records of the node's groups cannot be watched, so their members wait: %s. If they are not "
                      "set up yet, run: kubectl apply -f " SHARED_STATE_MANIFEST,
                      message);
    sharing->watch_is_down = true;
}

/* NULL without a group. The caller frees it. */
static char *watch_path(const Strv *names) {
    _cleanup_(labels_done) Labels sorted = {0};
    _cleanup_free_ char *values = NULL;

    FOREACH(name, names->items, names->n) {
        _cleanup_free_ char *label = shared_record_label(*name);

        labels_set(&sorted, label, *name);
    }
    FOREACH(label, sorted.items, sorted.n)
        string_extend(&values, ",", "%s", label->key);
    return values ? xasprintf(SHARED_PATH "?labelSelector=" LABEL_RECORD "+in+(%s)", values) : NULL;
}

static void on_regroup_timer(void *userdata) {
    Sharing *sharing = userdata;
    _cleanup_(strv_done) Strv names = {0};
    const Entry *entry = NULL;

    LIST_FOREACH(entry, &sharing->manager->entries, link)
        if (entry->driver.policy.group)
            strv_push(&names, entry->driver.policy.group);

    _cleanup_free_ char *path = watch_path(&names);
    if (streq(path, sharing->watch_path))
        return;

    usec_t wait =
        path ? pace_take(&sharing->regroup_pace_usec, REGROUP_PACE_USEC, REGROUP_BURST, clock_monotonic()) : 0;
    if (wait > 0) {
        timer_set(&sharing->regroup_timer, wait);
        return;
    }

    shared_follow(&sharing->shared, &names, clock_now());
    watch_free(TAKE_PTR(sharing->watch));
    string_set(&sharing->watch_path, path);
    if (path)
        sharing->watch = watch_new(sharing->manager->api, "shared", sharing->watch_path,
                                   &(WatchHandlers){NULL, on_record, on_listed, on_watch_failed, sharing});
    sharing_touch(sharing);
}

void sharing_regroup(Sharing *sharing) {
    timer_advance(&sharing->regroup_timer, REGROUP_DELAY_USEC);
}

Sharing *sharing_new(Manager *manager) {
    Sharing *sharing = NEW(Sharing);

    sharing->manager = manager;
    sharing->shared.random = jitter(USEC_PER_DAY);
    sharing->link =
        shared_link_new(manager->api, &sharing->shared, &(SharedLinkHandlers){on_finished, on_created, sharing});
    sharing->sweep.api = manager->api;
    timer_init(&sharing->regroup_timer, on_regroup_timer, sharing);
    timer_init(&sharing->sweep_timer, on_sweep_timer, sharing);
    timer_set(&sharing->sweep_timer, jitter(SWEEP_INTERVAL_USEC));
    manager->limiter.shared = &sharing->shared;
    return sharing;
}

void sharing_free(Sharing *sharing) {
    sharing->manager->limiter.shared = NULL;
    sweep_stop(&sharing->sweep);
    timer_done(&sharing->sweep_timer);
    timer_done(&sharing->regroup_timer);
    watch_free(sharing->watch);
    free(sharing->watch_path);
    shared_link_free(sharing->link);
    shared_done(&sharing->shared);
    free(sharing);
}
