/* Exits in words, for messages, saved logs and explain. The caller frees the results. */
#pragma once

#include "policy/state/history.h"

/* "died of SIGKILL (exit code 137), sent by kill (PID 70), 2min into its run, with a memory peak of ..." */
char *exit_describe(const Exit *exit);
/* The same without the time and the memory. */
char *exit_describe_end(const Exit *exit);
/* As the field KILLED_BY has it, or NULL. It is borrowed. */
const char *exit_killed_by(const Exit *exit);
/* "2 failures in 4min, limit 3/10min", of those up to this one; NULL without a limit. */
char *exits_describe_count(const Exits *exits, const Exit *last, Rate limit);

/* The failure that an action for this cause is about, or NULL. */
const Exit *history_culprit(const History *history, Cause cause);
/* The facts behind the cause, or NULL where its name says it all. */
char *history_describe_cause(const History *history, const Policy *policy, Cause cause);
/* Completes "because ...". facts may be NULL. */
char *cause_explain(Cause cause, const char *facts);

/* To the millisecond below a second, else to the second. */
usec_t span_round(usec_t span);
