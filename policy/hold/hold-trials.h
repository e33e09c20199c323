/* Which labels a hold may set is for the API server to say. This chooses the dry runs that find it out. */
#pragma once

#include "policy/hold/hold.h"

typedef struct HoldTrials {
    Labels verdicts; /* by the changes that were tried: "" where they passed, else the server's words */
} HoldTrials;

void hold_trials_done(HoldTrials *trials);
/* Notes the result of a dry run that changes the labels from one set to another. refusal is NULL where it passed. */
void hold_trials_note(HoldTrials *trials, const Labels *from, const Labels *to, const char *refusal);
/* The server's words on the smallest change that it has refused, or NULL. */
const char *hold_trials_refusal(const HoldTrials *trials);

/* As hold_plan(), within what the server lets through. If it returns false, the forecasts are not final, and *ret holds
 * the labels to try next. Either way the caller frees them. */
bool hold_trials_plan(const HoldTrials *trials, const HoldNode *node, HoldPod *pods, size_t n_pods, Labels *ret);
