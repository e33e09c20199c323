/* What the kubelet and the runtime have written to the journal about a pod. The entries quote text from pods. */
#pragma once

#include "policy/model/vitals.h"

#define NODE_LOG_ENTRIES_MAX 20000

typedef struct NodeLogQuery {
    const char *kubelet_unit; /* besides the usual ones; or NULL */
    const char *namespace, *pod, *uid;

    /* For the end of a run. The times are by the wall clock. */
    const char *container, *id;
    usec_t since_usec, exited_usec;
    bool has_probe;
    bool is_stop_seen; /* the kernel has shown that the runtime ended it */
} NodeLogQuery;

/* Follows a search from the newest entry to the oldest. It starts zeroed, but for the query. */
typedef struct NodeLogReader {
    const NodeLogQuery *query;
    LoggedEnd end; /* its output is owned */
    char *mount_error;

    char *continuation; /* the later lines of an entry whose first is yet to come */
    ProbeKind verdict;  /* the kubelet has called the pod unhealthy, and has yet to say for which container */
    usec_t verdict_usec;
    bool is_verbose, has_later_entry;
} NodeLogReader;

void node_log_reader_done(NodeLogReader *reader);
/* usec is when journald received the line. */
void node_log_read_kubelet(NodeLogReader *reader, const char *line, usec_t usec);
void node_log_read_runtime(NodeLogReader *reader, const char *line, usec_t usec);

/* May block, for some seconds where the kubelet is yet to log what followed the exit. */
void node_log_search(NodeLogReader *reader);
