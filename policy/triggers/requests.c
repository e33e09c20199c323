/* What a pod's annotations ask for, and which of those requests are still open. */
#include "policy/triggers/requests.h"

#include "policy/pass/progress.h"
#include "policy/triggers/release.h"

static void observe_complaints(Pass *pass) {
    Requests *requests = &pass->history->requests;
    const char *complaints = pass->policy->complaints;
    uint64_t hash = string_hash(complaints);

    if (complaints && hash != requests->complaints_hash && !pod_is_ending(pass))
        outcome_notice(pass->outcome, EVENT_INVALID_POLICY, "Annotation %s", complaints)->reason =
            pass->policy->invalid ? "BadValue" : "Ignored";
    requests->complaints_hash = hash;
}

static bool any_container_has_started(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (container->id || container->exited_id || container_last_run(pass, container)->id)
            return true;
    return false;
}

/* A token that is there before the first container asks for nothing. That also keeps one in a pod template from
 * deleting or restarting each new pod. This holds whether or not the token is allowed yet. */
static void observe_tokens(Pass *pass) {
    Requests *requests = &pass->history->requests;
    const Pod *pod = pass->pod;
    const char *restart = labels_get(&pod->annotations, ANNOTATION_RESTART);
    const char *release = labels_get(&pod->annotations, ANNOTATION_RELEASE);
    bool fresh = !any_container_has_started(pass);

    if (fresh || (!requests->seen && pod->created_with_restart))
        string_set(&requests->restart_done, restart);
    if (fresh || (!requests->seen && pod->created_with_release))
        string_set(&requests->release_exempt, release);
    if (!streq(requests->release_exempt, release) || release_is_done(pass, release))
        string_set(&requests->release_exempt, NULL);
    requests->seen = true;
}

void requests_observe(Pass *pass) {
    observe_tokens(pass);
    observe_complaints(pass);
}

static bool restart_is_answered(const Pass *pass, const char *token) {
    return streq(token, labels_get(&pass->pod->annotations, ANNOTATION_RESTARTED));
}

void requests_propose(const Pass *pass, Decision *decision) {
    const char *token = pass->policy->restart_token;
    const Strv *named = &pass->policy->restart_containers;
    Candidate candidate = {.method = METHOD_RESTART, .cause = CAUSE_REQUEST, .origin = ANNOTATION_RESTART};

    if (!token || restart_is_answered(pass, token) || streq(token, pass->history->requests.restart_done))
        return;
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (named->n > 0 ? strv_contains(named, container->name) : container->kind != CONTAINER_INIT)
            candidate_add_target(&candidate, container);
    decision_add(decision, candidate);
}

void requests_note_restarted(Pass *pass, const char *token) {
    string_set(&pass->history->requests.restart_done, token);
    pass->history->revision++;
}

/* A token that is not allowed yet is settled too, since a reload may allow it. */
void requests_settle_restart(Pass *pass) {
    const char *token = labels_get(&pass->pod->annotations, ANNOTATION_RESTART);

    if (token && !streq(token, pass->history->requests.restart_done))
        requests_note_restarted(pass, token);
}

/* The answer follows the record, so that a restart that is answered is not reported again after a crash. */
void requests_want_answer(Pass *pass) {
    const char *token = pass->policy->restart_token;

    if (!token || !streq(token, pass->history->requests.restart_done) || restart_is_answered(pass, token))
        return;
    if (pass_is_recorded(pass) || !pass->facts->node.state_writable)
        pass->outcome->patch.restarted = xstrdup(token);
}
