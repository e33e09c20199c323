#include "agent/hold/survey.h"

#include "agent/base/loop.h"
#include "agent/hold/hold.h"
#include "agent/kube/decode.h"
#include "agent/store/ledger.h"
#include "basic/text.h"

#define REFUSAL_MAX KIB
#define PAGE_PODS 128
#define CONTINUE_TOKEN_MAX (4 * KIB)

usec_t time_left(usec_t deadline_usec) {
    usec_t left_usec = usec_sub(deadline_usec, clock_monotonic());

    return MAX(left_usec, USEC_PER_MSEC);
}

static void drop_pods(Survey *survey) {
    FOREACH(each, survey->pods, survey->n_pods) {
        pod_free(each->pod);
        free(each->title);
        history_done(&each->history);
    }
    free(TAKE_PTR(survey->pods));
    survey->n_pods = 0;
}

void survey_done(Survey *survey) {
    drop_pods(survey);
    node_free(TAKE_PTR(survey->node));
    kubelet_unit_done(&survey->kubelet);
    dry_runs_done(&survey->dry_runs);
}

int survey_add_pod(Survey *survey, const cJSON *json, Error *error) {
    _cleanup_(pod_freep) Pod *pod = NULL;

    if (!streq(json_string(json, "spec.nodeName"), survey->node->name))
        return 0;

    int r = pod_decode(json, &pod, error);
    if (r < 0 || pod_phase_is_final(pod))
        return r;

    SurveyPod *added = APPEND(survey->pods, survey->n_pods);
    added->title = xasprintf("%s/%s", pod->ref.namespace, pod->ref.name);
    added->running = pod->phase == PHASE_RUNNING;
    added->history_unavailable = true;
    added->pod = TAKE_PTR(pod);
    return 0;
}

int survey_fetch_node(Survey *survey, Api *api, usec_t deadline_usec, Error *error) {
    ApiRequest request = {.path = "/api/v1/nodes/{node}", .timeout_usec = time_left(deadline_usec)};
    _cleanup_json_ cJSON *json = NULL;
    long status = api_call(api, &request, &json, error);

    if (status / 100 != 2)
        return status == 404 ? -ENOENT : status == 401 || status == 403 ? -EACCES : -EAGAIN;
    node_free(TAKE_PTR(survey->node));
    return node_decode(json, &survey->node, error);
}

/* Replaces *token with that of the next page, or NULL after the last. */
static int fetch_page(Survey *survey, Api *api, unsigned limit, char **token, usec_t deadline_usec, Error *error) {
    _cleanup_free_ char *path = xasprintf("/api/v1/pods?fieldSelector=spec.nodeName%%3D{node}&limit=%u%s%s", limit,
                                          *token ? "&continue=" : "", string_or(*token, ""));
    _cleanup_json_ cJSON *page = NULL;
    long status = api_call(api, &(ApiRequest){.path = path, .timeout_usec = time_left(deadline_usec)}, &page, error);

    if (status / 100 != 2)
        return status == 0 ? -ENODATA : -EAGAIN;
    if (!streq(json_string(page, "kind"), "PodList"))
        return error_set(error, -EBADMSG, "the API server's answer is not a list of pods");

    JSON_FOREACH(item, json_get(page, "items")) {
        int r = survey_add_pod(survey, item, error);
        if (r < 0)
            return r;
    }

    const char *next = string_or(json_string(page, "metadata.continue"), NULL);
    if (next && !text_is_made_of(next, LETTERS DIGITS "-_=", CONTINUE_TOKEN_MAX))
        return error_set(error, -EBADMSG, "the API server's list of pods has a malformed continue token");
    string_set(token, next);
    return 0;
}

int survey_fetch_pods(Survey *survey, Api *api, usec_t deadline_usec, Error *error) {
    _cleanup_free_ char *token = NULL;
    unsigned limit = PAGE_PODS;

    drop_pods(survey);
    for (;;) {
        int r = fetch_page(survey, api, limit, &token, deadline_usec, error);

        /* A page of very large pods is cut off at the limit for a reply. */
        if (r == -ENODATA && limit > 2 && clock_monotonic() < deadline_usec)
            limit /= 8;
        else if (r < 0 || !token)
            return r;
    }
}

int survey_fetch(Survey *survey, Api *api, usec_t deadline_usec, Error *error) {
    int r = survey_fetch_node(survey, api, deadline_usec, error);

    survey->obstacle = r == -ENOENT ? FORECAST_NODE_MISSING : FORECAST_MATCHES;
    if (r == -ENOENT) {
        node_free(survey->node);
        survey->node = node_new_unregistered(api_node_name(api), &survey->kubelet.node_labels);
    } else if (r < 0)
        return r;
    return survey_fetch_pods(survey, api, deadline_usec, error);
}

void survey_note_intruders(Survey *survey, const HoldIntent *intent) {
    _cleanup_(strv_done) Strv earlier = hold_read_intruders();
    const Node *node = survey->node;

    FOREACH(each, survey->pods, survey->n_pods) {
        const char *uid = each->pod->ref.uid;

        each->intruder = (strv_contains(&earlier, uid) || (intent->has_roll && !strv_contains(&intent->roll, uid))) &&
                         !affinity_matches(&each->pod->affinity, node->name, &node->labels);
    }
}

void survey_foresee_start(Survey *survey, const Api *api) {
    const KubeletUnit *kubelet = &survey->kubelet;

    if (survey->obstacle == FORECAST_NODE_MISSING)
        return;
    survey->has_no_capacity = resources_get(&survey->node->allocatable, "pods") <= 0;
    if (!kubelet->name)
        return;
    if (!kubelet->runs_hold)
        survey->obstacle = FORECAST_NO_HOLD_COMMAND;
    else if (kubelet_unit_serves(kubelet, api_server_address(api)))
        survey->obstacle = FORECAST_SERVER_OUT_OF_REACH;
}

void survey_note_machine(Survey *survey, const Strv *live, const HoldIntent *intent) {
    survey_note_intruders(survey, intent);
    FOREACH(each, survey->pods, survey->n_pods) {
        Error error;
        int r = ledger_read_pod(STATE_DIR, &each->pod->ref, &each->history, &error);

        if (r < 0)
            each->history.admission.labels_known = false;
        /* A file that is missing or damaged is just as missing to the hold. */
        each->history_unavailable = r == -EACCES || r == -EPERM;
        if (live)
            each->running = strv_contains(live, each->pod->ref.runtime_uid);
        each->running |= r >= 0 && history_ran_since_boot(&each->history);
    }
}

static Labels labels_set_at_start(const Survey *survey) {
    const Labels *flagged = &survey->kubelet.node_labels;
    Labels labels = labels_copy(&survey->node->agent_labels);

    FOREACH(label, flagged->items, flagged->n)
        if (label_is_reset_by_kubelet(label->key))
            labels_set(&labels, label->key, label->value);
    return labels;
}

static int plan_with_dry_runs(Survey *survey, const HoldNode *node, HoldPod *pods, DryRun run, usec_t deadline_usec,
                              Labels *ret, Error *error) {
    while (!hold_trials_plan(&survey->dry_runs.trials, node, pods, survey->n_pods, ret)) {
        run.labels = ret;
        run.timeout_usec = time_left(deadline_usec);

        int r = dry_run_call(&survey->dry_runs, &run, error);
        labels_done(ret);
        if (r < 0)
            return r;
    }
    return 0;
}

int survey_plan(Survey *survey, const Config *config, Api *api, usec_t deadline_usec, Labels *ret, Error *error) {
    _cleanup_(labels_done) Labels kubelet_labels = labels_set_at_start(survey);
    const HoldNode node = {
        .name = survey->node->name,
        .labels = &survey->node->labels,
        .taints = &survey->node->taints,
        .hold_labels = config->hold_labels,
        .obstacle = survey->obstacle,
        .kubelet_labels = &kubelet_labels,
        .has_no_capacity = survey->has_no_capacity,
        .has_node_rights = !api,
    };
    int r = 0;
    _cleanup_free_ Policy *policies = xcalloc(survey->n_pods, sizeof(Policy));
    _cleanup_free_ HoldPod *pods = xcalloc(survey->n_pods, sizeof(HoldPod));

    for (size_t i = 0; i < survey->n_pods; i++) {
        const SurveyPod *each = &survey->pods[i];

        policy_resolve(config->sections, config->n_sections, each->pod, &policies[i]);
        pods[i] = (HoldPod){
            .pod = each->pod,
            .policy = &policies[i],
            .admitted_labels = each->history.admission.labels_known ? &each->history.admission.labels : NULL,
            .running = each->running,
            .admitted_during_hold = each->intruder,
        };
    }

    if (api)
        r = plan_with_dry_runs(survey, &node, pods,
                               (DryRun){.api = api, .node = survey->node, .cordon = config->hold_cordon}, deadline_usec,
                               ret, error);
    else
        *ret = hold_plan(&node, pods, survey->n_pods);

    for (size_t i = 0; i < survey->n_pods; i++) {
        SurveyPod *each = &survey->pods[i];

        each->matches = pods[i].matches;
        each->forecast = pods[i].forecast;
        each->forecast_is_guessed = (each->forecast == FORECAST_UNKNOWN_VALUE && each->history_unavailable) ||
                                    (each->forecast == FORECAST_RESTRICTED_LABEL && !api && config->hold_kubeconfig) ||
                                    (each->forecast == FORECAST_HELD && api && !survey->kubelet.name);
        policy_done(&policies[i]);
    }
    return r;
}

char *survey_explain(const Survey *survey, AdmissionForecast forecast) {
    const char *refusal = hold_trials_refusal(&survey->dry_runs.trials);

    if (forecast != FORECAST_PATCH_REFUSED || !refusal)
        return xstrdup(forecast_phrases[forecast]);

    _cleanup_free_ char *shown = text_escape(refusal, REFUSAL_MAX);
    return xasprintf("%s (%s)", forecast_phrases[forecast], shown);
}
