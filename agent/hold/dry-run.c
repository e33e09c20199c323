#include "agent/hold/dry-run.h"

static void forget_question(DryRuns *runs) {
    api_cancel(&runs->call);
    labels_done(&runs->from);
    labels_done(&runs->to);
}

void dry_runs_done(DryRuns *runs) {
    forget_question(runs);
    hold_trials_done(&runs->trials);
}

/* A mutating webhook can let the patch pass and undo it. */
static const char *find_mutation(const DryRuns *runs, const cJSON *node) {
    _cleanup_(labels_done) Labels shown = json_labels(json_get(node, "metadata.labels"));
    _cleanup_(strv_done) Strv keys = labels_differences(&runs->from, &runs->to);

    FOREACH(key, keys.items, keys.n)
        if (!streq(labels_get(&shown, *key), labels_get(&runs->to, *key)))
            return "the patch passes, but the Node comes back without the held labels";
    return NULL;
}

static void on_reply(void *userdata, const ApiReply *reply) {
    DryRuns *runs = userdata;

    runs->result = 0;
    if (reply->ok)
        hold_trials_note(&runs->trials, &runs->from, &runs->to, find_mutation(runs, reply->body));
    else if (node_patch_was_refused(reply->status))
        hold_trials_note(&runs->trials, &runs->from, &runs->to, reply->message);
    else
        runs->result = error_set(&runs->error, -EAGAIN, "the dry run of a hold has failed: %s", reply->message);
    runs->done(runs->userdata);
}

void dry_run_start(DryRuns *runs, const DryRun *run, Callback done, void *userdata) {
    _cleanup_json_ cJSON *patch = node_patch_hold(run->node, run->labels, run->cordon, clock_wall());

    /* The verdict does not depend on the Node's version. */
    cJSON_DeleteItemFromObjectCaseSensitive(json_object_at(patch, "metadata"), "resourceVersion");

    forget_question(runs);
    runs->from = labels_copy(&run->node->labels);
    runs->to = labels_copy(run->labels);
    runs->done = done;
    runs->userdata = userdata;
    api_start(run->api, &runs->call,
              &(ApiRequest){
                  .method = "PATCH",
                  .path = HOLD_PATCH_PATH "&dryRun=All",
                  .body = patch,
                  .content_type = API_MERGE_PATCH,
                  .timeout_usec = run->timeout_usec,
                  .done = on_reply,
                  .userdata = runs,
              });
}

static void set_flag(void *flag) {
    *(bool *)flag = true;
}

int dry_run_call(DryRuns *runs, const DryRun *run, Error *error) {
    bool done = false;

    dry_run_start(runs, run, set_flag, &done);
    (void)loop_run_until(&done, USEC_INFINITY);
    forget_question(runs);
    runs->userdata = NULL;
    if (!done)
        return error_set(error, -EIO, "the event loop has failed");
    return runs->result < 0 ? error_set(error, runs->result, "%s", runs->error.message) : 0;
}
