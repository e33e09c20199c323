/* The Node, its unfinished pods, and what a restart of the kubelet would do to each. preflight and the hold both go by
 * this, which is why they agree. Deadlines are on the monotonic clock. */
#pragma once

#include "agent/config/kubelet.h"
#include "agent/hold/dry-run.h"
#include "agent/hold/intent.h"

typedef struct SurveyPod {
    Pod *pod;
    char *title; /* NAMESPACE/NAME */
    bool running, intruder;
    History history;
    bool history_unavailable; /* there may be a ledger, but not one that this process can read */

    /* Set by survey_plan(). */
    bool matches;
    AdmissionForecast forecast;
    bool forecast_is_guessed; /* it depends on the ledger, a dry run or the kubelet's unit, which was not at hand */
} SurveyPod;

typedef struct Survey {
    Node *node;
    SurveyPod *pods;
    size_t n_pods;
    KubeletUnit kubelet;        /* without a name where it is not known */
    AdmissionForecast obstacle; /* as in HoldNode */
    bool has_no_capacity;
    DryRuns dry_runs;
} Survey;

void survey_done(Survey *survey);
/* Keeps the pod if it is on the survey's node and unfinished. Until more is known, its phase says whether it runs. */
int survey_add_pod(Survey *survey, const cJSON *json, Error *error);

/* Each replaces what the survey had. The pods need the Node. */
int survey_fetch_node(Survey *survey, Api *api, usec_t deadline_usec, Error *error);
int survey_fetch_pods(Survey *survey, Api *api, usec_t deadline_usec, Error *error);
/* Both, after survey->kubelet has been read. For a Node that is deleted, it takes the one that would be registered. */
int survey_fetch(Survey *survey, Api *api, usec_t deadline_usec, Error *error);

/* Marks the pods that only held labels let in: those of earlier holds, and those of this one. */
void survey_note_intruders(Survey *survey, const HoldIntent *intent);
/* Ahead of a start of the kubelet: notes what would keep hold-labels from doing its work then. */
void survey_foresee_start(Survey *survey, const Api *api);
/* Adds what only the machine knows. live is as probe_live_pods() gives it, or NULL where the runtime is silent. */
void survey_note_machine(Survey *survey, const Strv *live, const HoldIntent *intent);
/* Gives the labels that the kubelet should see, which the caller frees. Without an API to ask, the hold is taken to
 * have the rights of a node. */
int survey_plan(Survey *survey, const Config *config, Api *api, usec_t deadline_usec, Labels *ret, Error *error);
/* The forecast's phrase, with the server's words where it has refused. The caller frees it. */
char *survey_explain(const Survey *survey, AdmissionForecast forecast);

/* Never 0, which would ask for a default time-out. */
usec_t time_left(usec_t deadline_usec);
