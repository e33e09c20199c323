/* Reading the Node, and the patches that make and undo a hold. JSON is written with ' for " and ` for \". */
#include "agent/kube/node.h"
#include "test/unit/support/scratch.h"

#define HOLD(text) "'annotations':{'podmend.io/hold':'" text "'}"
#define CHANGED "`a`:{`original`:`new`,`held`:`old`}"
#define ADDED "`x.io/b`:{`original`:null,`held`:``}"
#define REMOVED "`c`:{`original`:`new`,`held`:null}"
#define WHOLE_HOLD HOLD("{`since`:9,`cordon`:true,`labels`:{" CHANGED "," ADDED "," REMOVED "}}")
#define OWNER(name)                                                                                 \
    "'managedFields':[{'manager':'" name "','fieldsV1':{'f:metadata':{'f:labels':{'f:x.io/b':{}}}," \
    "'f:spec':{'f:unschedulable':{}}}}]"
#define RELEASE "{'metadata':{'resourceVersion':'7','annotations':{'podmend.io/hold':null}"

static cJSON *parse(const char *text) {
    _cleanup_free_ char *json = xstrdup("");

    for (const char *c = text; *c; c++)
        string_extend(&json, "", "%s%c", *c == '`' ? "\\" : "", strchr("'`", *c) ? '"' : *c);
    return json_parse(json, strlen(json));
}

static Node *decode(const char *metadata, const char *rest) {
    _cleanup_free_ char *text = xasprintf("{'metadata':{'name':'n1','resourceVersion':'7',%s},%s}", metadata, rest);
    _cleanup_json_ cJSON *json = parse(text);
    Node *node = NULL;

    ck_assert_int_eq(node_decode(json, &node, &(Error){0}), 0);
    return node;
}

static void expect_patch(cJSON *patch, const char *expected) {
    _cleanup_json_ cJSON *taken = patch, *wanted = parse(expected);
    _cleanup_free_ char *text = json_print(taken);

    ck_assert_msg(cJSON_Compare(taken, wanted, true), "got %s", text);
}

static const struct {
    const char *metadata, *patch;
} releases[] = {
    {"'labels':{'a':'old','x.io/b':''}," WHOLE_HOLD "," OWNER(HOLD_FIELD_MANAGER),
     RELEASE ",'labels':{'a':'new','x.io/b':null,'c':'new'}},'spec':{'unschedulable':false}}"},
    /* Someone else has changed them, or owns them. */
    {"'labels':{'x.io/b':'3','c':'3'}," WHOLE_HOLD, RELEASE "},'spec':{'unschedulable':false}}"},
    {"'labels':{'a':'old','x.io/b':''}," WHOLE_HOLD "," OWNER("kubectl"), RELEASE ",'labels':{'a':'new','c':'new'}}}"},
    /* What makes no sense is dropped with the annotation. */
    {"'labels':{'a':'old'}," HOLD("{`labels`"), RELEASE "}}"},
    {"'labels':{'a':'old'}," HOLD("{`labels`:[{`original`:`1`}]}"), RELEASE "}}"},
    {"'labels':{'a':'old'}," HOLD("{`labels`:{`no key`:{`original`:`1`},`b`:{`original`:`a b`},`c`:1," CHANGED "}}"),
     RELEASE ",'labels':{'a':'new'}}}"},
};

START_TEST(a_release_undoes_only_what_is_still_the_holds) {
    _cleanup_(node_freep) Node *node = decode(releases[_i].metadata, "'spec':{'unschedulable':true}");

    ck_assert(node->held);
    expect_patch(node_patch_release(node), releases[_i].patch);
}

START_TEST(a_hold_does_not_claim_a_cordon_that_was_there) {
    _cleanup_(node_freep) Node *node = decode("'labels':{'a':'new','c':'new'}", "'spec':{'unschedulable':true}");
    _cleanup_(labels_done) Labels held = {0};

    labels_set(&held, "a", "old");
    expect_patch(node_patch_hold(node, &held, true, 5 * USEC_PER_SEC),
                 "{'metadata':{'resourceVersion':'7','labels':{'a':'old','c':null}," HOLD(
                     "{`since`:5,`cordon`:false,`labels`:{" CHANGED "," REMOVED "}}") "}}");
}

START_TEST(a_renewal_keeps_the_originals_and_gives_back_what_it_no_longer_needs) {
    _cleanup_(node_freep) Node *node =
        decode("'labels':{'a':'old','x.io/b':''}," WHOLE_HOLD, "'spec':{'unschedulable':true}");
    _cleanup_(labels_done) Labels held = labels_copy(&node->labels);

    labels_set(&held, "a", "old");
    expect_patch(node_patch_hold(node, &held, true, 50 * USEC_PER_SEC),
                 "{'metadata':{'resourceVersion':'7','labels':{'x.io/b':null,'c':'new'}," HOLD(
                     "{`since`:9,`cordon`:true,`labels`:{" CHANGED "}}") "}}");
}

START_TEST(taints_pause_and_silence_are_read) {
    _cleanup_(node_freep) Node *node =
        decode("'annotations':{'podmend.io/paused':''}",
               "'spec':{'taints':[{'key':'a','effect':'NoExecute'},{'key':'b','effect':'NoSchedule'}]},"
               "'status':{'conditions':[{'type':'Ready','status':'Unknown'},{'type':'Other','status':'False'}]}");

    ck_assert(node->paused && node->kubelet_silent && !node->held);
    ck_assert_uint_eq(node->taints.n, 1);
    ck_assert_pstr_eq(labels_get(&node->taints, "a"), "");
    ck_assert_pstr_eq(labels_get(&node->no_schedule_taints, "b"), "");
}

START_TEST(the_labels_that_k3s_sets_at_each_start_are_read) {
    _cleanup_(node_freep) Node *node =
        decode("'annotations':{'k3s.io/"
               "node-args':'[`agent`,`--node-label`,`a=1`,`--token`,`b=2`,`--node-label`,`c`,`--node-label`]'}",
               "'spec':{}");
    _cleanup_free_ char *text = labels_describe_changes(&(Labels){0}, &node->agent_labels);

    ck_assert_str_eq(text, "a=1, c=");
}

int main(void) {
    TCase *tests = tcase_create("node");

    tcase_add_loop_test(tests, a_release_undoes_only_what_is_still_the_holds, 0, ELEMENTSOF(releases));
    tcase_add_test(tests, a_hold_does_not_claim_a_cordon_that_was_there);
    tcase_add_test(tests, a_renewal_keeps_the_originals_and_gives_back_what_it_no_longer_needs);
    tcase_add_test(tests, taints_pause_and_silence_are_read);
    tcase_add_test(tests, the_labels_that_k3s_sets_at_each_start_are_read);
    return scratch_run("node", tests);
}
