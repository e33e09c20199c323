/* Structured journal entries. Every value is escaped to one line of plain text. Where standard error is not the
 * journal, the message goes there too. Logging never waits for journald; see journal-queue.h. */
#pragma once

#include "agent/base/loop.h"
#include "policy/reconcile.h"

/* Whether the event is bad news: a warning in the journal and in Kubernetes. */
bool event_is_warning(Event event);

/* Entries above this level of syslog.h are left out. It starts as LOG_INFO. */
void journal_set_level(int level);
bool journal_wants_debug(void);

/* About the node or the agent. reason may be NULL. */
void journal_event(Event event, const char *reason, const char *format, ...) _printf_(3, 4);
/* About a pod. more holds further FIELD=value strings, and may be NULL. */
void journal_notice(const PodRef *pod, const Notice *notice, const Strv *more);
/* Free text that is no event. pod may be NULL. */
void journal_debug(const PodRef *pod, const char *format, ...) _printf_(2, 3);

/* Entries that were lost because journald did not read. */
uint64_t journal_count_dropped(void);
/* The one callback is called at each such loss, and must not log. NULL removes it. */
void journal_watch_drops(Callback callback, void *userdata);
/* Before the process ends: gives journald a second to take the entries that wait. */
void journal_flush(void);
