/* Kubernetes Events, aggregated and rate-limited. They are best effort: the journal is the record. */
#pragma once

#include "agent/kube/api.h"

#define EVENT_LOG_MAX (4 * KIB)
#define EVENT_LOG_LINE_MAX 500

typedef struct Events Events;

typedef struct EventSubject {
    const char *api_version, *kind, *namespace, *name, *uid; /* no namespace for the Node */
} EventSubject;

Events *events_new(Api *api);
void events_free(Events *events);
DEFINE_CLEANUP(Events *, events_free)

/* Events with the same subject, reason and variant (which may be NULL) become one with a count. */
void events_add(Events *events, const EventSubject *subject, const char *reason, const char *variant, bool warning,
                const char *message);
/* Adds what a container has written, which is escaped already, to the message of the Event that was just added. */
void events_quote_log(Events *events, const char *pod_uid, const char *quote);
/* No line of this pod's that has not left yet will be sent. */
void events_forget_quotes(Events *events, const char *pod_uid);
/* For commands: runs the loop until all are sent, or the span has passed. */
void events_flush(Events *events, usec_t timeout_usec);
