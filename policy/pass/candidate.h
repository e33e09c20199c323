/* A candidate is an action that one cause asks for. A decision holds all of a pod's, each with what the checks made of
 * it, so that no cause can hide another. */
#pragma once

#include "policy/pass/outcome.h"

typedef enum CheckStatus {
    CHECK_PASSED,
    CHECK_ASKING,    /* an answer is on its way, and the candidates after this one wait for it too */
    CHECK_WAITING,   /* for something that is not worth a report; other candidates may go ahead */
    CHECK_BLOCKED,   /* the same, but it is reported */
    CHECK_OUTRANKED, /* an earlier candidate goes ahead, so this one was not checked */
} CheckStatus;

/* The parts of the table of checks. */
typedef enum CheckStage {
    STAGE_BARS,     /* whether it may be done at all, and now */
    STAGE_TURN,     /* whether it is this pod's turn */
    STAGE_READINGS, /* the last answers that it needs; it keeps its place, and its record on disk, while they come */
} CheckStage;

/* All zero is a pass. */
typedef struct CheckResult {
    CheckStatus status;
    Block block;
    char *detail;          /* the block's figures, or NULL; it is owned */
    const char *waits_for; /* for the debug log; static */
    usec_t retry_usec;     /* when the next try is, as reports say; or 0 */
    usec_t recheck_usec;   /* when the result may change with nothing to say so; or 0 */
    usec_t expiry_usec;    /* of a pass that rests on a reading; or 0 */
} CheckResult;

typedef struct Candidate {
    Method method;
    Cause cause;
    const char *origin; /* borrowed from the policy or the history, or static */
    usec_t due_usec;
    bool presumed;             /* it rests on a failure that the kubelet has yet to confirm */
    bool is_agreed;            /* a group's deletion, whose guards and limits this member has passed in the poll */
    char *detail;              /* the facts behind its cause, where the history does not tell them; or NULL */
    const Container **targets; /* of a restart */
    size_t n_targets;

    /* Set by policy_decide(). Nothing is due while the kubelet restarts all containers by a rule of the pod's. */
    CheckResult result; /* of the first check that it has not passed; else a pass, with the earliest expiry */
    size_t n_passed;    /* the rows before that check */
    CheckStage stage;
    bool is_due;
} Candidate;

typedef struct Decision {
    Candidate *candidates; /* the best first */
    size_t n_candidates;
    const Candidate *winner; /* the first that nothing holds back, or NULL */
    /* The candidate of each action that has come furthest; or NULL. */
    const Candidate *deletion, *restart;
} Decision;

void candidate_done(Candidate *candidate);
void candidate_add_target(Candidate *candidate, const Container *container);
/* Nothing holds it back, though it may still need an answer. */
bool candidate_goes_ahead(const Candidate *candidate);
/* What holds it back, once it is due; or BLOCK_NONE. */
Block candidate_block(const Candidate *candidate);
/* It is due, and its block is to be reported. candidate may be NULL. */
bool candidate_is_blocked(const Candidate *candidate);
/* Completes "because ...". The caller frees it. */
char *candidate_explain(const Candidate *candidate, const History *history, const Policy *policy);
/* The facts behind its cause, or NULL. The caller frees them. */
char *candidate_describe(const Candidate *candidate, const History *history, const Policy *policy);
/* Whether it goes before the other. */
bool candidate_precedes(const Candidate *candidate, const Candidate *other);

void decision_done(Decision *decision);
/* Takes the candidate. */
void decision_add(Decision *decision, Candidate candidate);
/* For a cause that can arise many times: of the candidates with its method and cause, only the best is kept. */
void decision_add_best(Decision *decision, Candidate candidate);
/* The first with this method and cause, or NULL. */
const Candidate *decision_find(const Decision *decision, Method method, Cause cause);
