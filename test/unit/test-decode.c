/* What is read from a pod's JSON about how the kubelet ends its containers, and for a recycle. The statuses have the
 * shapes that Kubernetes 1.34 writes, but for RestartAllContainers, which comes later. */
#include "agent/kube/decode.h"
#include "test/unit/support/scratch.h"

#define RUNS "'containerStatuses':[{'name':'app','state':{'running':{}}}]"
#define CONDITION(type, status, reason) "{'type':'" type "','status':'" status "','reason':'" reason "'}"

/* Both are members of an object, with ' for ". */
static Pod *decode(const char *container, const char *status) {
    _cleanup_free_ char *text = xasprintf("{'metadata':{'namespace':'shop','name':'web','uid':'uid'},"
                                          "'spec':{'containers':[{'name':'app'%s%s}]},'status':{%s}}",
                                          *container ? "," : "", container, status);
    Pod *pod = NULL;
    Error error;

    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    _cleanup_json_ cJSON *json = json_parse(text, strlen(text));
    ck_assert_msg(pod_decode(json, &pod, &error) == 0, "%s", error.message);
    return pod;
}

static const struct {
    const char *status;
    bool ending;
    const char *reason;
} endings[] = {
    {"'phase':'Pending'", false, NULL},
    {"'phase':'Running'," RUNS ",'conditions':[" CONDITION("Ready", "False", "ContainersNotReady") "]", false, NULL},
    {"'phase':'Running'," RUNS ",'conditions':[" CONDITION("Ready", "False", "PodFailed") "]", true, NULL},
    {"'phase':'Running'," RUNS ",'conditions':[" CONDITION("Ready", "False", "PodCompleted") "]", true, NULL},
    {"'phase':'Running'", true, NULL},
    {"'phase':'Running','reason':'NodeLost'," RUNS, false, NULL},
    {"'phase':'Running'," RUNS ",'conditions':[" CONDITION("DisruptionTarget", "True", "PreemptionByScheduler") "]",
     false, NULL},
    {"'phase':'Succeeded','conditions':[" CONDITION("DisruptionTarget", "True", "TerminationByKubelet") "]", true,
     "TerminationByKubelet"},
    {"'phase':'Failed','reason':'Evicted','conditions':[" CONDITION("DisruptionTarget", "True",
                                                                    "TerminationByKubelet") "]",
     true, "Evicted"},
};

START_TEST(signs_that_the_kubelet_ends_the_pod) {
    _cleanup_(pod_freep) Pod *pod = decode("", endings[_i].status);

    ck_assert_int_eq(pod->ending, endings[_i].ending);
    ck_assert_pstr_eq(pod->end_reason, endings[_i].reason);
}

static uint64_t size_hash(const char *cpu, const char *memory) {
    _cleanup_free_ char *container = xasprintf("'resizePolicy':[{'resourceName':'cpu','restartPolicy':'NotRequired'},"
                                               "{'resourceName':'memory','restartPolicy':'RestartContainer'}],"
                                               "'resources':{'limits':{'cpu':'%s','memory':'%s'}}",
                                               cpu, memory);
    _cleanup_(pod_freep) Pod *pod = decode(container, "");

    return pod->containers[0].size_hash;
}

START_TEST(only_a_resize_that_restarts_is_an_edit) {
    ck_assert_uint_eq(size_hash("1", "1Gi"), size_hash("2", "1Gi"));
    ck_assert_uint_ne(size_hash("1", "1Gi"), size_hash("1", "2Gi"));
}

START_TEST(resize_in_progress_outranks_one_that_waits) {
    _cleanup_(pod_freep) Pod *pod =
        decode("", "'conditions':[" CONDITION("PodResizeInProgress", "True", "") "," CONDITION("PodResizePending",
                                                                                               "True", "Deferred") "]");

    ck_assert_int_eq(pod->resize, RESIZE_IN_PROGRESS);
}

START_TEST(first_matching_rule_decides_whether_all_restart) {
    _cleanup_(pod_freep) Pod *pod =
        decode("'restartPolicy':'Never','restartPolicyRules':["
               "{'action':'Restart','exitCodes':{'operator':'In','values':[42]}},"
               "{'action':'RestartAllContainers','exitCodes':{'operator':'NotIn','values':[0]}}]",
               "");

    ck_assert(container_restarts_after(pod->containers, 42) && !container_restarts_all_after(pod->containers, 42));
    ck_assert(container_restarts_all_after(pod->containers, 1));
    ck_assert(!container_restarts_after(pod->containers, 0));
}

static const struct {
    const char *container, *doubts;
} reaches[] = {
    {"'securityContext':{'capabilities':{'add':['NET_ADMIN','cap_chown']}},'resources':{'limits':{'hugepages-2Mi':'2Mi'"
     "}}",
     ""},
    {"'securityContext':{'capabilities':{'add':['cap_sys_admin','SYS_ADMIN','ALL','NEW']}}", "SYS_ADMIN ALL NEW"},
    {"'securityContext':{'privileged':true}", "privileged"},
    {"'resources':{'limits':{'cpu':'1','nvidia.com/gpu':'1','amd.com/gpu':'0'}}", "nvidia.com/gpu"},
    {"'resources':{'claims':[{'name':'gpu'}]}}],'resourceClaims':[{'name':'gpu'", "resourceClaims"},
    {"'volumeMounts':[{'name':'v'}]}],'volumes':[{'name':'v','projected':{'sources':[{},{'serviceAccountToken':{}}]}",
     "serviceAccountToken"},
    {"'x':1}],'volumes':[{'name':'v','projected':{'sources':[{'serviceAccountToken':{}}]}", ""},
};

START_TEST(doubts_have_the_names_that_accept_them) {
    _cleanup_(pod_freep) Pod *pod = decode(reaches[_i].container, "");
    _cleanup_free_ char *doubts = strv_join(&pod->doubts, " ");

    ck_assert_str_eq(doubts, reaches[_i].doubts);
}

static const struct {
    const char *state, *reason, *message;
    bool is_its_own;
} messages[] = {
    {"lastState", "Error", "text", true},
    {"state", "Error", "text", true},
    {"lastState", "Error", MESSAGE_OF_RECYCLE, false},
    {"lastState", "ContainerStatusUnknown", "text", false},
    {"lastState", "RestartingAllContainers", "text", false},
};

START_TEST(only_the_containers_own_termination_message_counts) {
    _cleanup_free_ char *status =
        xasprintf("'containerStatuses':[{'name':'app','%s':{'terminated':{'message':'%s','reason':'%s'}}}]",
                  messages[_i].state, messages[_i].message, messages[_i].reason);
    _cleanup_(pod_freep) Pod *pod = decode("", status);

    ck_assert_int_eq(pod->containers[0].shows_own_text, messages[_i].is_its_own);
}

START_TEST(a_pod_that_gets_no_new_sandbox_is_a_final_doubt) {
    _cleanup_(pod_freep) Pod *pod = decode("'restartPolicy':'Always'}],'restartPolicy':'Never','x':[{", "");

    ck_assert_int_eq(pod->containers[0].restart_policy, RESTART_ALWAYS);
    ck_assert_pstr_eq(pod->final_doubt, "a restartPolicy other than Always");
}

int main(void) {
    TCase *tests = tcase_create("decode");

    tcase_add_loop_test(tests, signs_that_the_kubelet_ends_the_pod, 0, ELEMENTSOF(endings));
    tcase_add_test(tests, only_a_resize_that_restarts_is_an_edit);
    tcase_add_test(tests, resize_in_progress_outranks_one_that_waits);
    tcase_add_test(tests, first_matching_rule_decides_whether_all_restart);
    tcase_add_loop_test(tests, doubts_have_the_names_that_accept_them, 0, ELEMENTSOF(reaches));
    tcase_add_loop_test(tests, only_the_containers_own_termination_message_counts, 0, ELEMENTSOF(messages));
    tcase_add_test(tests, a_pod_that_gets_no_new_sandbox_is_a_final_doubt);
    return scratch_run("decode", tests);
}
