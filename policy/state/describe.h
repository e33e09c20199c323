/* Exits in words, for messages, saved logs and explain. The caller frees the results. */
#pragma once

#include "policy/state/history.h"

/* The diagnosis of one container's exit or OOM kill. It is borrowed from the history. */
typedef struct Finding {
    const char *container;
    Diagnosis diagnosis;
    OomScope oom_scope;
} Finding;

/* "died of SIGKILL (exit code 137), sent by kill (PID 70), 2min into its run", after the diagnosis if it has one. */
char *exit_describe(const Exit *exit);
/* Only how it ended, with no names or text from the container. */
char *exit_describe_end(const Exit *exit);
/* Adds what a developer can do about it, if anything is known. */
void message_add_remedy(char **message, DiagnosisKind diagnosis, OomScope scope);
/* As the field KILLED_BY has it, or NULL. It is borrowed. */
const char *exit_killed_by(const Exit *exit);
/* "2 failures in 4min, limit 3/10min", of those up to this one; NULL without a limit. */
char *exits_describe_count(const Exits *exits, const Exit *last, Rate limit);

/* The failure that an action for this cause is about, or NULL. */
const Exit *history_culprit(const History *history, Cause cause);
Finding history_finding(const History *history, Cause cause);
/* The facts behind the cause, or NULL where its name says it all. */
char *history_describe_cause(const History *history, const Policy *policy, Cause cause);
/* Completes "because ...". facts may be NULL. */
char *cause_explain(Cause cause, const char *facts);
/* "WHAT because ...", with no full stop. Facts that say what has happened to a container come first, as a sentence. */
char *cause_report(const char *what, Cause cause, const char *facts);

/* To the millisecond below a second, else to the second. */
usec_t span_round(usec_t span);
