/* Structured journal entries. Every value is escaped to one line of plain text. Where standard error is not the
 * journal, the message goes there too. */
#pragma once

#include "policy/reconcile.h"

/* Whether the event is bad news: a warning in the journal and in Kubernetes. */
bool event_is_warning(Event event);

/* About the node or the agent. reason may be NULL. */
void journal_event(Event event, const char *reason, const char *format, ...) _printf_(3, 4);
/* About a pod. more holds further FIELD=value strings, and may be NULL. */
void journal_notice(const PodRef *pod, const Notice *notice, const Strv *more);
