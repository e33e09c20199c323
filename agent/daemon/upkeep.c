#include "agent/daemon/upkeep.h"

#include "agent/base/child.h"
#include "agent/base/journal.h"
#include "agent/daemon/report.h"
#include "agent/store/last-config.h"
#include "agent/store/rescue.h"
#include "agent/store/store.h"

#define CHECK_USEC (10 * USEC_PER_SEC)

struct Upkeep {
    Manager *manager;
    Timer timer;
    char *pause; /* the text of the pause file, or NULL */
    bool pause_unsaved;
    Child *config_sync;
    bool config_unsaved, config_reported;
};

static int sync_config(_unused_ void *argument) {
    return last_config_sync(STATE_DIR) < 0;
}

/* A disk that fails shows in the source "state", and a torn copy in its checksum. */
static void on_config_synced(_unused_ void *userdata, _unused_ int status, _unused_ const char *output) {
}

/* The copy is replaced before a reload returns. Only the wait for the disk is left to a child. */
void upkeep_save_config(Upkeep *upkeep) {
    Error error;
    int r = last_config_save(upkeep->manager->config, STATE_DIR, &error);

    if (r > 0 || (r < 0 && !upkeep->config_reported)) {
        child_cancel(&upkeep->config_sync);
        (void)child_start(&upkeep->config_sync,
                          &(ChildJob){.run = sync_config, .finish_on_stop = true, .done = on_config_synced});
    }
    if (r < 0 && !upkeep->config_reported)
        journal_event(EVENT_CONFIG_WARNING, "NotKept",
                      "No copy of the configuration is kept, so after a start with a bad one podmend only reports: %s",
                      error.message);
    upkeep->config_reported = r < 0;
    upkeep->config_unsaved = r < 0 && r != -EFBIG;
}

static void save_pause(Upkeep *upkeep) {
    Error error;

    /* The sync of the folder after the node's file covers its name. Without its text it is a full pause. */
    if (upkeep->pause_unsaved && file_replace(PAUSE_PATH, string_or(upkeep->pause, ""), 0600, false, &error) >= 0)
        upkeep->pause_unsaved = false;
}

static void put_everything(Manager *manager) {
    Entry *entry = NULL;

    store_put_node(manager->store);
    LIST_FOREACH(entry, &manager->entries, link)
        if (entry->stored) {
            entry->stored_hash = 0;
            entry_save(entry);
        }
}

static int prepare_restart(Upkeep *upkeep, Error *error) {
    Manager *manager = upkeep->manager;
    int r = manager_can_restart(error);
    if (r < 0)
        return r;

    put_everything(manager);
    r = store_rescue(manager->store, RESCUE_DIR, upkeep->pause, error);
    /* Without it, the next daemon only reports if the files on disk are bad. */
    if (r >= 0)
        (void)last_config_save(manager->config, RESCUE_DIR, &(Error){0});
    return r;
}

/* Under the unit the folder is a mount in a read-only tree, and systemd sets that up only at a start. */
static void replace_folder(Upkeep *upkeep) {
    Manager *manager = upkeep->manager;
    Error error;

    if (prepare_restart(upkeep, &error) < 0) {
        _cleanup_free_ char *detail =
            xasprintf(STATE_DIR " was removed. podmend restarts to get it back once this is fixed: %s", error.message);

        manager_set_source(manager, SOURCE_STATE, false, detail);
        return;
    }

    manager->must_restart = true;
    report_node(manager, EVENT_DEGRADED, source_names[SOURCE_STATE],
                STATE_DIR " was removed. podmend restarts so that systemd makes it again, and keeps its state. "
                          "To clear the state, stop podmend first.");
}

static void replace_files(Upkeep *upkeep) {
    Manager *manager = upkeep->manager;

    save_pause(upkeep);
    upkeep_save_config(upkeep);
    put_everything(manager);
    report_node(manager, EVENT_DEGRADED, source_names[SOURCE_STATE],
                "Files in " STATE_DIR " were removed, and are written again from memory. "
                "To clear the state, stop podmend first.");
}

bool upkeep_check(Upkeep *upkeep) {
    Manager *manager = upkeep->manager;

    if (manager->must_restart)
        return true;

    StoreLoss loss = store_find_loss(manager->store);
    if (loss == STORE_LOSS_NONE) {
        save_pause(upkeep);
        return false;
    }

    upkeep->pause_unsaved = manager->paused_locally;
    if (loss == STORE_LOSS_FOLDER)
        replace_folder(upkeep);
    else
        replace_files(upkeep);
    return true;
}

const char *upkeep_read_pause(Upkeep *upkeep) {
    if (access(PAUSE_PATH, F_OK) < 0)
        (void)upkeep_check(upkeep);

    _cleanup_free_ char *text = pause_read();
    if (text || !upkeep->pause_unsaved) {
        string_set(&upkeep->pause, text);
        return upkeep->pause;
    }
    return string_or(upkeep->pause, "");
}

void upkeep_end_pause(Upkeep *upkeep) {
    upkeep->pause_unsaved = upkeep->manager->paused_locally = false;
    string_set(&upkeep->pause, NULL);
    /* A check may have come between the command's removal and its request. */
    (void)unlink(PAUSE_PATH);
    (void)unlink(RESCUE_DIR "/" LEDGER_PAUSE_FILE);
}

static bool config_copy_is_gone(const Upkeep *upkeep) {
    return !upkeep->config_reported && access(STATE_DIR "/" LAST_CONFIG_FILE, F_OK) < 0;
}

static void on_timer(void *userdata) {
    Upkeep *upkeep = userdata;

    timer_set(&upkeep->timer, tick_within(CHECK_USEC));
    (void)upkeep_check(upkeep);
    if (!upkeep->manager->must_restart && (upkeep->config_unsaved || config_copy_is_gone(upkeep)))
        upkeep_save_config(upkeep);
}

Upkeep *upkeep_new(Manager *manager) {
    Upkeep *upkeep = NEW(Upkeep);
    Error error;

    upkeep->manager = manager;
    timer_init(&upkeep->timer, on_timer, upkeep);
    timer_set(&upkeep->timer, tick_within(CHECK_USEC));

    if (rescue_restore(RESCUE_DIR, STATE_DIR, &error) < 0) {
        journal_event(EVENT_DEGRADED, source_names[SOURCE_STATE],
                      "The state from before " STATE_DIR " was removed is lost: %s", error.message);
        upkeep->pause_unsaved = access(RESCUE_DIR "/" LEDGER_PAUSE_FILE, F_OK) == 0;
        /* By the next start it would be out of date. */
        rescue_discard(RESCUE_DIR);
    }
    return upkeep;
}

void upkeep_free(Upkeep *upkeep) {
    if (!upkeep)
        return;
    child_cancel(&upkeep->config_sync);
    timer_done(&upkeep->timer);
    free(upkeep->pause);
    free(upkeep);
}
