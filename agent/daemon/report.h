/* Tells a notice to the journal, to Kubernetes and to the counters. */
#pragma once

#include "agent/daemon/entry.h"

/* more holds further journal fields, and may be NULL. */
void report_notice(Entry *entry, const Notice *notice, const Strv *more);
/* Reports the entry's OOM kills, as far as its pace allows. outcome is NULL for a pod that is not known yet. */
void report_ooms(Entry *entry, const Outcome *outcome);
/* About the Node. */
void report_node(Manager *manager, Event event, const char *reason, const char *message);
