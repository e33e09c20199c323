#include "agent/cli/left-out.h"

#include <stdio.h>

#include "agent/kube/template.h"
#include "basic/text.h"

#define WORKLOADS_MAX 1000
#define KINDS_MAX 100
#define PREFIX "podmend simulate: left out"

void left_out_done(LeftOut *left_out) {
    strv_done(&left_out->workloads);
    FOREACH(count, left_out->kinds, left_out->n_kinds)
        free(count->kind);
    free(left_out->kinds);
}

static void add_workload(LeftOut *left_out, const char *kind, const cJSON *object, const char *reason) {
    if (left_out->n_workloads++ >= WORKLOADS_MAX)
        return;

    _cleanup_free_ char *text =
        xasprintf("%.253s/%.253s (%s): %s", string_or(json_string(object, "metadata.namespace"), "default"),
                  string_or(manifest_object_name(object), "?"), kind, reason);
    _cleanup_free_ char *escaped = text_escape(text, KIB);
    strv_push(&left_out->workloads, escaped);
}

static void count_kind(LeftOut *left_out, const char *kind) {
    FOREACH(count, left_out->kinds, left_out->n_kinds)
        if (streq(count->kind, kind)) {
            count->n++;
            return;
        }
    if (left_out->n_kinds < KINDS_MAX)
        *APPEND(left_out->kinds, left_out->n_kinds) = (KindCount){xstrdup(kind), 1};
    else
        left_out->n_of_further_kinds++;
}

/* NOLINTNEXTLINE(misc-no-recursion): the reader limits the depth */
static bool has_containers(const cJSON *json) {
    JSON_FOREACH(member, json)
        if ((streq(member->string, "containers") && cJSON_IsArray(member)) || has_containers(member))
            return true;
    return false;
}

void left_out_add(LeftOut *left_out, const char *kind, const cJSON *object) {
    if (has_containers(json_get(object, "spec")))
        add_workload(left_out, kind, object, "podmend does not know what pods this kind makes; give it a saved pod");
    else if (json_get(object, "spec.workloadRef"))
        add_workload(left_out, kind, object, "its pod template is in the object that spec.workloadRef names");
    else
        count_kind(left_out, kind);
}

void left_out_print(const LeftOut *left_out) {
    _cleanup_free_ char *others = NULL;

    FOREACH(text, left_out->workloads.items, left_out->workloads.n)
        (void)fprintf(stderr, PREFIX " %s\n", *text);
    if (left_out->n_workloads > WORKLOADS_MAX)
        (void)fprintf(stderr, PREFIX " %zu more such workloads\n", left_out->n_workloads - WORKLOADS_MAX);

    FOREACH(count, left_out->kinds, left_out->n_kinds)
        string_extend(&others, ", ", "%zu %s", count->n, count->kind);
    if (left_out->n_of_further_kinds > 0)
        string_extend(&others, ", ", "%zu of further kinds", left_out->n_of_further_kinds);
    if (others)
        (void)fprintf(stderr, PREFIX " what has no pod template: %s\n", others);
}
