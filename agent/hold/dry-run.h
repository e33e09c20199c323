/* Asks the API server whether the patch of a hold would pass, with dryRun=All. The verdicts collect in the trials. */
#pragma once

#include "agent/base/loop.h"
#include "agent/kube/api.h"
#include "agent/kube/node.h"
#include "policy/hold/hold-trials.h"

typedef struct DryRuns {
    HoldTrials trials;
    int result; /* of the last one: -EAGAIN where the server gave no verdict */
    Error error;

    ApiCall *call; /* while one is under way */
    Labels from, to;
    Callback done;
    void *userdata;
} DryRuns;

typedef struct DryRun {
    Api *api;
    const Node *node;
    const Labels *labels;
    bool cordon;
    usec_t timeout_usec;
} DryRun;

/* Cancels what is under way, and forgets the verdicts. */
void dry_runs_done(DryRuns *runs);
void dry_run_start(DryRuns *runs, const DryRun *run, Callback done, void *userdata);
/* For commands: runs the loop until there is a result. */
int dry_run_call(DryRuns *runs, const DryRun *run, Error *error);
