/* Searches the kubelet's and the runtime's logs in a child. A search that fails, or finds no room, finds nothing. */
#pragma once

#include "agent/daemon/entry.h"

typedef struct LogSearch LogSearch;

/* The result must outlive the search. It is awaited until done() is called. */
void log_search_for_end(LogSearch **slot, const Entry *entry, const Container *container, const Instance *instance,
                        LoggedEnd *result, Callback done, void *userdata);
void log_search_for_mount(LogSearch **slot, const Entry *entry, usec_t span_usec, char **result, Callback done,
                          void *userdata);
void log_search_cancel(LogSearch **slot);
