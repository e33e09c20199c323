/* What is read from a pod's JSON about what a new one would need, and what would be lost with it. JSON is written with
 * ' for ". */
#include "agent/kube/decode.h"
#include "agent/kube/needs.h"
#include "agent/kube/quota.h"
#include "test/unit/support/scratch.h"

static cJSON *parse(const char *text) {
    _cleanup_free_ char *copy = xstrdup(text);

    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';

    cJSON *json = json_parse(copy, strlen(copy));
    ck_assert_msg(json, "%s is not JSON", text);
    return json;
}

static Pod *decode(const char *annotations, const char *spec) {
    _cleanup_free_ char *text = xasprintf(
        "{'metadata':{'namespace':'shop','name':'web','uid':'uid','annotations':{%s}},'spec':{%s}}", annotations, spec);
    _cleanup_json_ cJSON *json = parse(text);
    Pod *pod = NULL;
    Error error;

    ck_assert_msg(pod_decode(json, &pod, &error) == 0, "%s", error.message);
    return pod;
}

static const char busy_pod[] =
    "{'spec':{'serviceAccountName':'web','runtimeClassName':'kata','imagePullSecrets':[{'name':'pull'}],"
    "'resourceClaims':[{'resourceClaimName':'gpu'},{'resourceClaimTemplateName':'made-anew'}],"
    "'volumes':[{'name':'a','configMap':{'name':'files','items':[{'key':'k'}]}},"
    "{'name':'b','projected':{'sources':[{'secret':{'name':'tls'}},{'configMap':{'name':'x','optional':true}}]}},"
    "{'name':'c','persistentVolumeClaim':{'claimName':'data'}},{'name':'unused','secret':{'secretName':'unused'}}],"
    "'initContainers':[{'name':'init','image':'loaded:1','envFrom':[{'secretRef':{'name':'../nodes'}}]}],"
    "'containers':[{'name':'app','image':'nginx:1','volumeMounts':[{'name':'a'},{'name':'b'}],"
    "'env':[{'valueFrom':{'secretKeyRef':{'name':'db','key':'password'}}}]},"
    "{'name':'proxy','image':'host:5000/proxy','imagePullPolicy':'Always'}]},"
    "'status':{'initContainerStatuses':[{'name':'init','imageID':'sha256:1'}],'containerStatuses':["
    "{'name':'app','imageID':'docker.io/library/nginx@sha256:2'},{'name':'proxy','imageID':'host:5000/"
    "proxy@sha256:3'}]}}";

static const struct {
    const char *container, *titles;
} starts[] = {
    {NULL, "ConfigMap files, Secret db, Secret tls, ServiceAccount web, RuntimeClass kata, ResourceClaim gpu, "
           "PersistentVolumeClaim data, Secret pull, image docker.io/library/nginx@sha256:2, image host:5000/proxy"},
    {"app", "Secret db"},
    {"proxy", "Secret pull, image host:5000/proxy"},
};

START_TEST(a_new_pod_needs_more_than_a_new_container) {
    _cleanup_json_ cJSON *json = parse(busy_pod);
    _cleanup_(needs_done) Needs needs = needs_decode(json, starts[_i].container);
    _cleanup_free_ char *titles = NULL;

    FOREACH(need, needs.items, needs.n) {
        _cleanup_free_ char *title = need_title(need);

        string_extend(&titles, ", ", "%s", title);
    }
    ck_assert_pstr_eq(titles, starts[_i].titles);
}

static const char *const objects[][2] = {
    {"{'data':{'password':'c2VjcmV0'}}", NULL},
    {"{'data':{'other':'c2VjcmV0'}}", "Secret db has no key password"},
    {"{'metadata':{'deletionTimestamp':'now'},'data':{'password':''}}", NULL},
};

START_TEST(an_object_must_have_its_keys) {
    _cleanup_json_ cJSON *json = parse(busy_pod), *object = parse(objects[_i][0]);
    _cleanup_(needs_done) Needs needs = needs_decode(json, "app");
    _cleanup_free_ char *flaw = need_find_flaw(needs.items, object);

    ck_assert_pstr_eq(flaw, objects[_i][1]);
}

static const struct {
    const char *spec, *used;
    QuotaVerdict verdict;
    const char *obstacle;
} quotas[] = {
    {"'hard':{'pods':'4','requests.cpu':'1'}", "'pods':'3','requests.cpu':'500m'", QUOTA_HAS_ROOM, NULL},
    {"'hard':{'cpu':'1'}", "'cpu':'600m'", QUOTA_FULL, "has no room for a new pod, with 600m of 1 cpu in use"},
    {"'hard':{'cpu':'1','count/pods':'0'}", "'cpu':'1','count/pods':'1'", QUOTA_REFUSES,
     "has no room for a new pod, with 1 of 0 count/pods in use"},
    {"'hard':{'limits.memory':'3Gi'}", "'limits.memory':'2Gi'", QUOTA_FULL,
     "has no room for a new pod, with 2Gi of 3Gi limits.memory in use"},
    {"'hard':{'secrets':'0','requests.example.com/gpu':'0'}", "'secrets':'1','requests.example.com/gpu':'1'",
     QUOTA_HAS_ROOM, NULL},
    {"'hard':{'limits.cpu':'8'}", "", QUOTA_REFUSES, "demands limits.cpu, which the pod does not set"},
    {"'hard':{'limits.cpu':'8','pods':'0'},'scopes':['Terminating']", "'pods':'0'", QUOTA_HAS_ROOM, NULL},
    {"'hard':{'pods':0}", "'pods':[]", QUOTA_HAS_ROOM, NULL},
};

START_TEST(a_quota_is_judged_by_what_the_pod_takes_of_it) {
    _cleanup_free_ char *text =
        xasprintf("{'items':[{},{'metadata':{'name':'team'},'spec':{%s},'status':{'used':{%s}}}]}", quotas[_i].spec,
                  quotas[_i].used);
    _cleanup_json_ cJSON *list = parse(text);
    _cleanup_json_ cJSON *pod =
        parse("{'spec':{'containers':[{'resources':{'requests':{'cpu':'500m'},'limits':{'memory':'2Gi'}}}]}}");
    _cleanup_free_ char *obstacle = NULL;

    ck_assert_int_eq(quotas_judge(list, pod, &obstacle), quotas[_i].verdict);
    ck_assert_pstr_eq(obstacle ? startswith(obstacle, "ResourceQuota team ") : NULL, quotas[_i].obstacle);
}

START_TEST(a_volume_of_one_node_binds_the_pod_and_one_of_a_zone_does_not) {
    _cleanup_free_ char *text =
        xasprintf("{'spec':{'nodeAffinity':{'required':{'nodeSelectorTerms':[{'matchExpressions':[{'key':'%s'}]}]}}}}",
                  _i == 0 ? "kubernetes.io/hostname" : "topology.kubernetes.io/zone");
    _cleanup_json_ cJSON *volume = parse(text);

    ck_assert_int_eq(volume_is_bound_to_node(volume), _i == 0);
}

static const struct {
    const char *message;
    bool asks;
} pull_errors[] = {
    {"failed to resolve reference \"r.io/web:1\": pull access denied, authorization failed: no basic auth credentials",
     true},
    {"unexpected status from HEAD request to https://r.io/v2/web/manifests/1: 403 Forbidden", true},
    {"reading manifest 1 in r.io/web: unauthorized: access to the requested resource is not authorized", true},
    {"failed to resolve reference \"r.io/unauthorized-authentication:1\": connect: connection refused", false},
    {"failed to resolve reference \"r.io/web:1\": dial tcp 10.0.0.1:443: connect: permission denied", false},
};

START_TEST(only_the_registrys_own_words_say_that_it_wants_credentials) {
    ck_assert_int_eq(pull_error_asks_for_credentials(pull_errors[_i].message), pull_errors[_i].asks);
}

START_TEST(the_probes_say_how_long_a_start_may_take) {
    _cleanup_(pod_freep) Pod *pod =
        decode("", "'containers':[{'name':'a','startupProbe':{'periodSeconds':5,'failureThreshold':60}},"
                   "{'name':'b','livenessProbe':{'initialDelaySeconds':20}}]");

    ck_assert_uint_eq(pod->start_budget_usec, 320 * USEC_PER_SEC);
}

#define REQUESTS(list) "'resources':{'requests':{" list "}}"

START_TEST(requests_add_up_as_for_the_scheduler) {
    _cleanup_(pod_freep) Pod *pod = decode(
        "", "'overhead':{'cpu':'10m'},"
            "'initContainers':[{'name':'proxy','restartPolicy':'Always'," REQUESTS(
                "'cpu':'100m','memory':'1Ki'") "},"
                                               "{'name':'init'," REQUESTS(
                                                   "'cpu':'2','memory':'1'") "}],"
                                                                             "'containers':[{'name':'app'," REQUESTS(
                                                                                 "'cpu':'1500m','memory':'1e3','nvidia."
                                                                                 "com/gpu':'1','odd':'1x'") "}]");

    ck_assert_double_eq(resources_get(&pod->requests, "cpu"), 2110);
    ck_assert_double_eq(resources_get(&pod->requests, "memory"), 2024000);
    ck_assert_double_eq(resources_get(&pod->requests, "nvidia.com/gpu"), 1000);
    ck_assert_double_eq(resources_get(&pod->requests, "pods"), 1000);
    ck_assert_double_eq(resources_get(&pod->requests, "odd"), 0);
}

START_TEST(a_volume_is_local_data_unless_the_pod_says_that_it_may_be_lost) {
    _cleanup_(pod_freep) Pod *pod = decode(
        "'cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes':'other,cache'",
        "'volumes':[{'name':'cache','emptyDir':{}},{'name':'work','emptyDir':{}},{'name':'claim','ephemeral':{}}],"
        "'containers':[{'name':'app','volumeMounts':[{'name':'cache'},{'name':'work'},{'name':'claim'}]}]");

    ck_assert(!pod->volumes[0].is_local_data && pod->volumes[1].is_local_data && pod->volumes[2].is_local_data);
}

#define RESTARTS "'resizePolicy':[{'resourceName':'memory','restartPolicy':'RestartContainer'}]"
#define UNDER_POD_LIMIT(size)                                                             \
    "'resources':{'limits':{'memory':'" size "'}},'containers':[{'name':'free'," RESTARTS \
    "},{'name':'own','resources':{'limits':{'memory':'1Mi'}}," RESTARTS "}]"

START_TEST(a_resize_of_the_pod_is_an_edit_of_each_container_without_its_own_limit) {
    _cleanup_(pod_freep) Pod *before = decode("", UNDER_POD_LIMIT("1Gi")), *after = decode("", UNDER_POD_LIMIT("2Gi"));

    ck_assert_uint_ne(before->containers[0].size_hash, after->containers[0].size_hash);
    ck_assert_uint_eq(before->containers[1].size_hash, after->containers[1].size_hash);
}

int main(void) {
    TCase *tests = tcase_create("needs");

    tcase_add_loop_test(tests, a_new_pod_needs_more_than_a_new_container, 0, ELEMENTSOF(starts));
    tcase_add_loop_test(tests, an_object_must_have_its_keys, 0, ELEMENTSOF(objects));
    tcase_add_loop_test(tests, a_quota_is_judged_by_what_the_pod_takes_of_it, 0, ELEMENTSOF(quotas));
    tcase_add_loop_test(tests, a_volume_of_one_node_binds_the_pod_and_one_of_a_zone_does_not, 0, 2);
    tcase_add_loop_test(tests, only_the_registrys_own_words_say_that_it_wants_credentials, 0, ELEMENTSOF(pull_errors));
    tcase_add_test(tests, the_probes_say_how_long_a_start_may_take);
    tcase_add_test(tests, requests_add_up_as_for_the_scheduler);
    tcase_add_test(tests, a_volume_is_local_data_unless_the_pod_says_that_it_may_be_lost);
    tcase_add_test(tests, a_resize_of_the_pod_is_an_edit_of_each_container_without_its_own_limit);
    return scratch_run("needs", tests);
}
