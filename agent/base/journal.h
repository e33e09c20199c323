/* Structured journal entries. Every value is escaped to one line of plain text. Where standard error is not the
 * journal, the message goes there too. */
#pragma once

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
