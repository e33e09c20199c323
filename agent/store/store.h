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

/* Never fails: damage is set aside and reported, and the rest shows in written(). It sets the timeline's offset. The
 * budget is filled, and stays borrowed. */
Store *store_open(const char *directory, Budget *budget, const StoreHandlers *handlers);
/* Writes what is outstanding. */
void store_free(Store *store);

usec_t store_born_usec(const Store *store);
/* Takes the JSON. The ticket is for store_has_written(), and covers all that was put before, and the budget. */
uint64_t store_put_pod(Store *store, const PodRef *ref, cJSON *json);
void store_remove_pod(Store *store, const PodRef *ref);
bool store_has_written(const Store *store, uint64_t ticket);
