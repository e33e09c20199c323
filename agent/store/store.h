/* The daemon's hold on the state folder: it loads the ledger, and writes changes in batches, in a child. */
#pragma once

#include "agent/store/ledger.h"

typedef struct Store Store;

typedef struct StoreHandlers {
    /* While the store opens. It may take what it likes from both. */
    void (*loaded)(void *userdata, PodRef *ref, History *history);
    /* A batch has ended. failure is NULL, or why the state cannot be written; what failed is tried again. */
    void (*written)(void *userdata, const char *failure);
    void *userdata;
} StoreHandlers;

typedef enum StoreLoss {
    STORE_LOSS_NONE,
    STORE_LOSS_FILES,  /* they can be written again */
    STORE_LOSS_FOLDER, /* this process cannot make it again, or write to the one in its place */
} StoreLoss;

/* Never fails: damage is set aside and reported, and the rest shows in written(). It sets the timeline's offset. The
 * budget is filled, and stays borrowed. */
Store *store_open(const char *directory, DeleteLimiter *limiter, const StoreHandlers *handlers);
/* Writes what is outstanding. */
void store_free(Store *store);

usec_t store_born_usec(const Store *store);
/* Takes the JSON. The ticket is for store_has_written(), and covers all that was put before, and the budget. */
uint64_t store_put_pod(Store *store, const PodRef *ref, cJSON *json);
void store_remove_pod(Store *store, const PodRef *ref);
bool store_has_written(const Store *store, uint64_t ticket);

/* Whether someone has removed what was written. After a loss the caller puts the node and every pod again. */
StoreLoss store_find_loss(Store *store);
void store_put_node(Store *store);
/* Writes all that was put and is not yet written to a new rescue folder; see rescue.h. After a success no batch ends
 * any more, so no action starts, and store_free() adds the last changes there. */
int store_rescue(Store *store, const char *rescue, const char *pause, Error *error);
