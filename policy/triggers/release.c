/* Which release was the last to be answered. The ledger is the proof of that: the pod's annotations can be written by
 * others. An answer is on disk before it is sent, and done once the pod shows it. */
#include "policy/triggers/release.h"

static const struct {
    Truth status;
    const char *message;
} answers[N_RELEASE_ANSWERS] = {
    [RELEASE_FRESH] = {TRUTH_TRUE, "The token came before the first container."},
    [RELEASE_CLEANED] = {TRUTH_TRUE, "Nothing of the last tenant is left."},
    [RELEASE_NOT_CLEANED] = {TRUTH_FALSE, "OnRelease=Noop: the last tenant's data is still there."},
};

static void release_set_state(Pass *pass, ReleaseState state) {
    Release *release = &pass->history->release;

    if (release->token)
        pass_debug(pass, "Release: %s -> %s.", release_state_names[release->state], release_state_names[state]);
    release->state = state;
    if (state == RELEASE_ANSWERING)
        pass->history->revision++;
}

const char *release_token_shown(const Pass *pass) {
    return string_or(labels_get(&pass->pod->annotations, ANNOTATION_RELEASE), NULL);
}

/* Whether the pod shows the answer that is being given. */
static bool answer_has_landed(const Pass *pass) {
    const Release *release = &pass->history->release;

    if (release->state != RELEASE_ANSWERING ||
        !streq(pass->pod->recycled.reason, release_answer_names[release->answer]))
        return false;
    /* A recycle begins with the condition False, so Cleaned is proof even if the annotation has been removed. */
    return release->answer == RELEASE_CLEANED ||
           streq(labels_get(&pass->pod->annotations, ANNOTATION_RELEASED), release->token);
}

void release_observe(Pass *pass) {
    Release *release = &pass->history->release;
    const Condition *condition = &pass->pod->recycled;
    const char *released = labels_get(&pass->pod->annotations, ANNOTATION_RELEASED);

    /* With no record, the pod is believed. The alternative is to wipe it under a tenant. */
    if (release->state == RELEASE_UNKNOWN) {
        string_set(&release->token, condition->status != TRUTH_ABSENT ? released : NULL);
        release_set_state(pass, release->token ? RELEASE_DONE : RELEASE_NONE);
    }
    if (answer_has_landed(pass))
        release_set_state(pass, RELEASE_DONE);
}

void release_end_pass(Pass *pass) {
    const Release *release = &pass->history->release;
    /* A token that is removed and put back beside its answer is the same release. */
    const char *token = string_or(release_token_shown(pass), labels_get(&pass->pod->annotations, ANNOTATION_RELEASED));

    if (release->state == RELEASE_DONE && !streq(token, release->token))
        release_set_state(pass, RELEASE_REPLACED);
}

bool release_is_done(const Pass *pass, const char *token) {
    const Release *release = &pass->history->release;

    return release->state == RELEASE_DONE && streq(token, release->token);
}

static bool needs_action(const Pass *pass, const char *token) {
    return token && !release_is_done(pass, token) && !streq(token, pass->history->requests.release_exempt);
}

bool release_is_pending(const Pass *pass) {
    return needs_action(pass, pass->policy->release_token);
}

bool release_is_refused(const Pass *pass) {
    return !pass->policy->release_token && needs_action(pass, release_token_shown(pass));
}

bool release_shows_false_answer(const Pass *pass) {
    const Release *release = &pass->history->release;
    const char *released = labels_get(&pass->pod->annotations, ANNOTATION_RELEASED);

    if (!released || release_is_done(pass, released) || (answer_has_landed(pass) && streq(released, release->token)))
        return false;
    /* An old answer may stay until its token is used again. */
    return release->state != RELEASE_REPLACED || !streq(released, release->token) ||
           streq(released, release_token_shown(pass));
}

void release_want_condition(Pass *pass, ReleaseAnswer answer) {
    condition_want(&pass->outcome->patch.recycled, &(Condition){0}, answers[answer].status,
                   release_answer_names[answer], answers[answer].message);
}

void release_answer(Pass *pass, const char *token, ReleaseAnswer answer) {
    Release *release = &pass->history->release;
    StatusPatch *patch = &pass->outcome->patch;

    if (release->state != RELEASE_ANSWERING || release->answer != answer || !streq(release->token, token)) {
        string_set(&release->token, token);
        release->answer = answer;
        release_set_state(pass, RELEASE_ANSWERING);
    }
    /* An answer that follows no action need not wait for a full disk. */
    if (!pass_is_recorded(pass) && (answer == RELEASE_CLEANED || pass->facts->node.state_writable))
        return;

    string_set(&patch->released, token);
    release_want_condition(pass, answer);
}
