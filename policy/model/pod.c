#include "policy/model/pod.h"

#include "basic/text.h"

void pod_ref_copy(PodRef *to, const PodRef *from) {
    string_set(&to->namespace, from->namespace);
    string_set(&to->name, from->name);
    string_set(&to->uid, from->uid);
    string_set(&to->runtime_uid, from->runtime_uid);
    string_set(&to->owner_api_version, from->owner_api_version);
    string_set(&to->owner_kind, from->owner_kind);
    string_set(&to->owner_name, from->owner_name);
    string_set(&to->owner_uid, from->owner_uid);
    string_set(&to->template_hash, from->template_hash);
    string_set(&to->deployment, from->deployment);
    string_set(&to->revision, from->revision);
    string_set(&to->revision_uid, from->revision_uid);
}

void pod_ref_done(PodRef *ref) {
    pod_ref_copy(ref, &(PodRef){0});
}

static void container_done(Container *container) {
    free(container->name);
    FOREACH(rule, container->rules, container->n_rules)
        free(rule->codes);
    free(container->rules);
    strv_done(&container->pre_stop.command);
    free(container->pre_stop.host);
    free(container->pre_stop.path);
    labels_done(&container->pre_stop.headers);
    free(container->id);
    free(container->exited_id);
    free(container->waiting_reason);
    free(container->create_error);
    free(container->termination_message);
}

void pod_free(Pod *pod) {
    if (!pod)
        return;

    pod_ref_done(&pod->ref);
    labels_done(&pod->labels);
    labels_done(&pod->annotations);
    labels_done(&pod->foreign_annotations);
    FOREACH(container, pod->containers, pod->n_containers)
        container_done(container);
    free(pod->containers);
    FOREACH(volume, pod->volumes, pod->n_volumes)
        free(volume->name);
    free(pod->volumes);
    affinity_done(&pod->affinity);
    tolerations_free(pod->tolerations, pod->n_tolerations);
    tolerations_free(pod->no_schedule_tolerations, pod->n_no_schedule_tolerations);
    resources_done(&pod->requests);
    free(pod->finalizers);
    free(pod->subdomain);
    strv_done(&pod->doubts);
    free(pod->end_reason);
    free(pod->end_message);
    free(pod->ip);
    free(pod->unmet_gate);
    free(pod->ready.reason);
    free(pod->healthy.reason);
    free(pod->recycled.reason);
    free(pod);
}

const Container *pod_container(const Pod *pod, const char *name) {
    FOREACH(container, pod->containers, pod->n_containers)
        if (streq(container->name, name))
            return container;
    return NULL;
}

const char *pod_annotation(const Pod *pod, const char *key) {
    return labels_get(startswith(key, ANNOTATION_PREFIX) ? &pod->annotations : &pod->foreign_annotations, key);
}

bool pod_phase_is_final(const Pod *pod) {
    return pod->phase == PHASE_SUCCEEDED || pod->phase == PHASE_FAILED;
}

/* An eviction whose containers all exit with 0 ends as Succeeded, with no reason. */
bool pod_was_ended_by_kubelet(const Pod *pod) {
    return pod_phase_is_final(pod) && (pod->end_reason || !pod_can_finish(pod));
}

bool pod_can_finish(const Pod *pod) {
    FOREACH(container, pod->containers, pod->n_containers)
        if (container->kind == CONTAINER_MAIN && container->restart_policy == RESTART_ALWAYS)
            return false;
    return true;
}

bool pod_is_bound_to_node(const Pod *pod) {
    return streq(pod->ref.owner_kind, "DaemonSet") || pod->skips_scheduler || affinity_names_one_node(&pod->affinity);
}

int64_t pod_ordinal(const Pod *pod) {
    const char *dash = strrchr(pod->ref.name, '-');
    int64_t ordinal = 0;

    if (!streq(pod->ref.owner_kind, "StatefulSet") || !dash || !text_to_int64(dash + 1, &ordinal))
        return -1;
    return ordinal;
}

/* The first rule that matches decides. */
static const ExitRule *container_find_rule(const Container *container, int32_t exit_code) {
    FOREACH(rule, container->rules, container->n_rules) {
        bool listed = false;

        FOREACH(code, rule->codes, rule->n_codes)
            listed |= *code == exit_code;
        if (listed != rule->negated)
            return rule;
    }
    return NULL;
}

bool container_can_be_failed(const Container *container) {
    return container->has_liveness_probe || container->has_startup_probe || container->has_post_start;
}

bool container_has_active_hook(const Container *container) {
    return container->pre_stop.kind != HOOK_NONE && container->pre_stop.kind != HOOK_SLEEP;
}

bool container_restarts_after(const Container *container, int32_t exit_code) {
    return container->restart_policy == RESTART_ALWAYS ||
           (container->restart_policy == RESTART_ON_FAILURE && exit_code != 0) ||
           container_find_rule(container, exit_code);
}

bool container_restarts_all_after(const Container *container, int32_t exit_code) {
    const ExitRule *rule = container_find_rule(container, exit_code);

    return rule && rule->restarts_all;
}

bool container_can_restart_all(const Container *container) {
    FOREACH(rule, container->rules, container->n_rules)
        if (rule->restarts_all)
            return true;
    return false;
}

bool container_is_being_created(const Container *container) {
    return streq(container->waiting_reason, "ContainerCreating") || streq(container->waiting_reason, "PodInitializing");
}

void instance_done(Instance *instance) {
    free(instance->id);
    free(instance->sandbox_id);
    free(instance->name);
    free(instance->exit_reason);
    free(instance->start_error);
    free(instance->log_path);
}

void runtime_view_done(RuntimeView *view) {
    FOREACH(instance, view->instances, view->n_instances)
        instance_done(instance);
    free(view->instances);
    free(view->sandbox_id);
    *view = (RuntimeView){0};
}

const Instance *runtime_view_find(const RuntimeView *view, const char *id) {
    FOREACH(instance, view->instances, view->n_instances)
        if (streq(instance->id, id))
            return instance;
    return NULL;
}

const Instance *runtime_view_newest(const RuntimeView *view, const char *name) {
    for (size_t i = view->n_instances; i > 0; i--)
        if (streq(view->instances[i - 1].name, name))
            return &view->instances[i - 1];
    return NULL;
}

bool runtime_view_has_running(const RuntimeView *view) {
    FOREACH(instance, view->instances, view->n_instances)
        if (instance->state == INSTANCE_RUNNING)
            return true;
    return false;
}

bool runtime_view_is_live(const RuntimeView *view) {
    return view->sandbox_id || runtime_view_has_running(view);
}
