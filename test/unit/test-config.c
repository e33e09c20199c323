#include <stdio.h>
#include <syslog.h>

#include "agent/base/file.h"
#include "agent/config/discover.h"
#include "agent/config/review.h"
#include "test/unit/support/scratch.h"

#define MAIN "/mnt/etc/podmend/podmend.conf"
#define ETC MAIN ".d/"
#define RUN "/mnt/run/podmend/podmend.conf.d/"
#define LOCAL "/mnt/usr/local/lib/podmend/podmend.conf.d/"
#define USR "/mnt/usr/lib/podmend/podmend.conf.d/"

#define _cleanup_config_ _cleanup_(config_freep)

static Config *load(void) {
    Config *config = NULL;
    Error error = {0};

    ck_assert_msg(config_load("/mnt/", &config, &error) == 0, "%s", error.message);
    return config;
}

static Config *load_text(const char *text) {
    scratch_write(MAIN, text);
    return load();
}

static void assert_refused(const char *expected) {
    Config *config = NULL;
    Error error = {0};

    ck_assert_int_lt(config_load("/mnt", &config, &error), 0);
    ck_assert_ptr_null(config);
    ck_assert_msg(strstr(error.message, expected), "\"%s\" lacks \"%s\"", error.message, expected);
}

static void assert_list(const Strv *list, const char *expected) {
    _cleanup_free_ char *joined = strv_join(list, " ");

    ck_assert_str_eq(joined, expected);
}

START_TEST(defaults_without_any_file) {
    _cleanup_config_ Config *config = load();

    ck_assert(!config->node_name && !config->kubeconfig && !config->metrics_file);
    ck_assert(!config->hold_labels && config->hold_cordon);
    assert_list(&config->protected_namespaces, "kube-system");
    ck_assert_uint_eq(config->delete_limit.count, 5);
    ck_assert_uint_eq(config->delete_limit.span_usec, USEC_PER_MINUTE);
    ck_assert_uint_eq(config->hold_timeout_usec, 5 * USEC_PER_MINUTE);
    ck_assert_uint_eq(config->n_sections + config->files.n, 0);
}

static const char *const spellings[] = {
    "[Agent]\nMetricsFile=/a/b.prom\nProtectedNamespaces=x y\n[Policy]\nSelector=app=web\nRecovery=Delete\n",
    "[Agent]\r\nMetricsFile=/a/b.prom\r\nProtectedNamespaces=x "
    "y\r\n[Policy]\r\nSelector=app=web\r\nRecovery=Delete\r\n",
    "[Agent]\rMetricsFile=/a/b.prom\rProtectedNamespaces=x y\r[Policy]\rSelector=app=web\rRecovery=Delete\r",
    "\xef\xbb\xbf[Agent]\nMetricsFile=/a/b.prom\nProtectedNamespaces=x "
    "y\n[Policy]\nSelector=app=web\nRecovery=Delete\n",
    "\t[Agent]\n\tMetricsFile\t=\t/a/"
    "b.prom\nProtectedNamespaces=x\ty\n[Policy]\t\nSelector=\tapp=web\nRecovery=Delete\t\n",
    "[Agent]  \nMetricsFile=/a/b.prom  \nProtectedNamespaces=x y \n[Policy] \nSelector=app=web \nRecovery = Delete \n",
    "[Agent]\nMetricsFile=/a/b.prom\nProtectedNamespaces=x y\n[Policy]\nSelector=app=web\nRecovery=Delete",
    "[Agent]\nMetricsFile=/a/b.prom\nProtectedNamespaces=\"x\", 'y',\n[Policy]\nSelector=app=web\nRecovery=dELETE\n",
    "[Agent]\nMetricsFile=/a/b.prom\nProtectedNamespaces=x \\ \r\n# z\n "
    "y\n[Policy]\nSelector=app=web\nRecovery=Delete\\",
    "[Agent]\nMetricsFile=/a/b.prom\nProtectedNamespaces=x "
    "y\n[Policy]\nSelector=old\nSelector=app=web\nRecovery=Delete\n",
    "# a \\\n[Agent]\n; b\nX-Note=c\nMetricsFile=/a/b.prom\n[X-Tool]\nany thing\n[Agent]\nProtectedNamespaces=x y\n\n"
    "[Policy]\nSelector=app=web\nRecovery=Delete\n",
};

START_TEST(each_way_to_save_a_file_reads_the_same) {
    _cleanup_config_ Config *config = load_text(spellings[_i]);
    _cleanup_(policy_done) Policy covered = {0}, other = {0};
    Pod pod = {0};

    ck_assert_str_eq(config->metrics_file, "/a/b.prom");
    assert_list(&config->protected_namespaces, "kube-system x y");
    ck_assert_uint_eq(config->n_sections, 1);
    ck_assert_str_eq(config->sections[0].selector_text, "app=web");

    policy_resolve(config->sections, config->n_sections, &pod, &other);
    labels_set(&pod.labels, "app", "web");
    policy_resolve(config->sections, config->n_sections, &pod, &covered);
    labels_done(&pod.labels);
    ck_assert_int_eq(other.recovery, RECOVERY_KUBELET);
    ck_assert_int_eq(covered.recovery, RECOVERY_DELETE);
}

static const char *const mistakes[][2] = {
    {"[Policy]\nRecovry=None", MAIN ":2: unknown key Recovry=; did you mean Recovery=?"},
    {"[Policy]\r\n\r\nrecovery=None", ":3: unknown key recovery=; did you mean Recovery=?"},
    {"[Policy]\nNamespace=a", "did you mean Namespaces=?"},
    {"[Policy]\nHoldLabel=yes", "did you mean HoldLabels= in [Agent]?"},
    {"[Policy]\nHoldLabels=yes", ":2: HoldLabels= belongs in [Agent]"},
    {"[Agent]\nSelector=a", ":2: Selector= belongs in [Policy]"},
    {"Recovery=None", ":1: Recovery= belongs in [Policy]"},
    {"[policy]", ":1: unknown section [policy]; did you mean [Policy]?"},
    {"[Policy", ":1: expected [SECTION]"},
    {"[Policy] # all", ":1: expected [SECTION]"},
    {"[Policy]\nRecovery: None", ":2: expected KEY=VALUE"},
    {"[Policy]\nRecovery=Delet", ":2: Recovery=Delet: expected one of Kubelet, RestartPod, Delete, None, RestartGroup, "
                                 "DeleteGroup; did you mean Delete?"},
    {"[Policy]\nSelector=", ":2: Selector=: it is empty"},
    {"[Policy]\nNamespaces=a \\\n  B\n", ":2: Namespaces=a B: \"B\" is not a namespace"},
    {"[Policy]\nNamespaces=,", "expected a namespace"},
    {"[Policy]\nDryRun=maybe", "expected yes or no"},
    {"[Policy]\nFailureLimit=3", "expected COUNT/SPAN"},
    {"[Policy]\nFailureLimit=3/0", "expected COUNT/SPAN"},
    {"[Policy]\nFailureLimit=0/1min", "the count must be from 1 to 100"},
    {"[Policy]\nFailureLimit=-1/1min", "the count must be from 1 to 100"},
    {"[Policy]\nClusterDeleteLimit=5/1min", ":2: ClusterDeleteLimit= belongs in [Agent]"},
    {"[Agent]\nOwnerDeleteLimit=5/1min", ":2: OwnerDeleteLimit= belongs in [Policy]"},
    {"[Agent]\nClusterDeleteLimit=0/1min", "the count must be from 1 to 1000"},
    {"[Policy]\nOwnerDeleteLimit=1001/1min", "the count must be from 1 to 1000"},
    {"[Agent]\nClusterDeleteLimit=5/7d 1s", "the span must be at most"},
    {"[Policy]\nOwnerDeleteLimit=5/1M", "the span must be at most"},
    {"[Policy]\nOwnerDeleteLimit=5/infinity", "expected COUNT/SPAN"},
    {"[Policy]\nGroupBy=app=web", "\"app=web\" is not the key of a label"},
    {"[Policy]\nStartDeadlineSec=1,5min", "expected a time span"},
    {"[Policy]\nMaxRestartDelaySec=500ms", "at least 1s"},
    {"[Policy]\nAllowAnnotations=recover", "did you mean recovery?"},
    {"[Policy]\nRecovery=\xc2\xa0None", "no-break space"},
    {"[Policy]\nRecovery=\033[2J", "Recovery=\\x1b[2J"},
    {"[Agent]\nMetricsFile=/a.prom # for the exporter", "a comment needs a line of its own"},
    {"[Policy]\nSelector=\"app=web\"", "leave out the quotes"},
    {"[Agent]\nKubeconfig=kubelet.conf", "expected an absolute path"},
    {"[Agent]\nRuntimeEndpoint=unix://", "expected an absolute path"},
    {"[Agent]\nNodeName=a/../b", "is not the name of a node"},
    {"[Agent]\nHoldTimeoutSec=infinity", "expected a time span"},
    {"[Agent]\nHoldTimeoutSec=5M", "at most 1d"},
    {"\xff\xfe[", "UTF-16"},
    {"[Policy]\nExitCodes=1", ":2: ExitCodes= belongs in [Rule]"},
    {"[Rule]\nExitCodes=1\n[Policy]", ":1: this [Rule] has no Action="},
    {"[Rule]\nExitCodes=78-64\nAction=Delete", "\"78-64\" is not an exit code"},
    {"[Rule]\nSignals=11\nAction=Delete", "\"11\" is not the name of a signal"},
    {"[Rule]\nAction=None", "use Ignore or Kubelet"},
};

START_TEST(a_mistake_is_named) {
    scratch_write(MAIN, mistakes[_i][0]);
    assert_refused(mistakes[_i][1]);
}

static const char *const strangers[] = {
    "[Policy]\nExitStatus=1",
    "[Policy]\nTimeout=1",
    "[Policy]\nRecovery=Evict",
    "[Policy]\nAllowAnnotations=all",
    "[Rule]\nOOMScope=cgroup",
    "[Policy]\nOnOOM=Kill",
    "[Service]",
};

START_TEST(no_suggestion_is_far_fetched) {
    _cleanup_config_ Config *config = config_new();

    config_add_text(config, "f", strangers[_i]);
    ck_assert_uint_gt(config->errors.n, 0);
    ck_assert_ptr_null(strstr(config->errors.items[0].message, "did you mean"));
}

static void assert_origins(const Flaws *flaws, const char *expected) {
    _cleanup_free_ char *origins = NULL;

    FOREACH(flaw, flaws->items, flaws->n)
        string_extend(&origins, " ", "%s", flaw->origin);
    ck_assert_str_eq(string_or(origins, ""), expected);
}

START_TEST(every_error_is_found_once) {
    _cleanup_config_ Config *config = config_new();

    config_add_text(config, "a", "[Polcy]\nRecovery=Delete\nDryRun=perhaps\n[Unit]\nAfter=x\n[Rule]\nAction=None\n");
    config_add_text(config, "b", "[Rule]\nExitCodes=1\n[Agent]\nNodeName=A\n[Policy\nRecovery=None\n");
    assert_origins(&config->errors, "a:1 a:3 a:4 a:7 b:1 b:4 b:5");

    for (size_t i = 0; i < FLAWS_MAX; i++)
        config_add_text(config, "c", "?");
    ck_assert_uint_eq(config->errors.n, FLAWS_MAX + 1);
    ck_assert_str_eq(config->errors.items[FLAWS_MAX].message, "only the first 1000 are shown");
}

#define HANDS_OFF "[Policy]\nSelector=ml\nAllowAnnotations=no\nRecovery=None\n"
#define RULE(conditions) "[Rule]\n" conditions "\nAction=Delete\n"

/* Two files, and the origin and a part of the one warning; or none. */
static const char *const doubtful[][4] = {
    {"[Policy]\nNamespaces=\nRecovery=Delete", "", "a:2", "Namespaces= is empty"},
    {"[Policy]\nNamespaces=\nNamespaces=x", ""},
    {"[Policy]\nSelector=a\nSelector=b", "", "a:3", "join them with a comma"},
    {"[Policy]\nSelector=a\n[Policy]\nSelector=b", ""},
    {"[Policy]\nDeleteOwners=Job deployment", "", "a:2", "owned by a ReplicaSet"},
    {"[Policy]\nFailureLimit=3/10M", "", "a:2", "M means months"},
    {"[Agent]\nDeleteLimit=3/1 M", "", "a:2", "M means months"},
    {"[Agent]\nEvidenceMaxUse=10M\nEvidenceMaxAgeSec=1M\n[Policy]\nDeleteDelaySec=10m", ""},
    {"[Agent]\nProtectedNamespaces=!kube-system", "", "a:2", "matches nothing"},
    {"[Policy]\nOnRelease=Restart\nAllowAnnotations=restart", "", "a:2", "AllowAnnotations=release"},
    {"[Policy]\nNamespaces=x\nOnRelease=Noop", "[Policy]\nNamespaces=y\nAllowAnnotations=yes", "a:3", "no effect"},
    {"[Policy]\nNamespaces=x\nOnRelease=Noop", "[Policy]\nAllowAnnotations=release"},
    {"[Policy]\nNamespaces=x !x", "", "a:1", "words of Namespaces= exclude"},
    {"[Policy]\nSelector=app=a,app=b", "", "a:1", "words of Selector= exclude"},
    {"[Policy]\nNamespaces=!x team-*\nSelector=app in (a,b),app!=a", ""},

    {"[Policy]\nRecovery=RestartGroup", "", "a:2", "add GroupBy="},
    {"[Rule]\nExitCodes=1\nAction=DeleteGroup", "", "a:1", "add GroupBy="},
    {"[Policy]\nNamespaces=x\nRecovery=DeleteGroup", "[Policy]\nNamespaces=y\nGroupBy=job", "a:3", "add GroupBy="},
    {"[Policy]\nNamespaces=x\nRecovery=DeleteGroup", "[Policy]\nGroupBy=job"},
    {"[Policy]\nGroupBy=job", "[Rule]\nExitCodes=1\nAction=RestartGroup"},

    {HANDS_OFF, "[Policy]\nNamespaces=x\nRecovery=Delete", "b:3", "overrides Recovery=None at a:4"},
    {HANDS_OFF, "[Policy]\nAllowAnnotations=yes", "b:2", "lets pods override Recovery=None at a:4"},
    {HANDS_OFF "[Policy]\nRecovery=Delete", "", "a:6", "overrides Recovery=None"},
    {HANDS_OFF, "[Policy]\nSelector=ml=mine\nRecovery=Delete"},
    {HANDS_OFF, "[Policy]\nSelector=!ml\nRecovery=Delete"},
    {HANDS_OFF, "[Policy]\nRecovery=Delete\n" HANDS_OFF},
    {HANDS_OFF, "[Policy]\nFailureLimit=3/1h"},
    {"[Policy]\nRecovery=None", "[Policy]\nNamespaces=x\nRecovery=Delete"},

    {RULE("ExitCodes="), "", "a:2", "ExitCodes= is empty"},
    {RULE("ExitCodes=1") "ExitCodes=2\nAction=Ignore", "", "a:5", "its own [Rule] line"},
    {RULE("ExitCodes=1-3 !0-9"), "", "a:1", "words of ExitCodes= exclude"},
    {RULE("Containers=log-* !log-*"), "", "a:1", "words of Containers= exclude"},
    {RULE("ExitCodes=75\nSignals=SEGV"), "", "a:1", "write two rules"},
    {RULE("ExitCodes=139\nSignals=SEGV"), RULE("ExitCodes=1\nOOMScope=pod")},
    {RULE("ExitCodes=75"), RULE("ExitCodes=64-78"), "a:1", "the one at b:1 covers all"},
    {RULE("Signals=SEGV\nContainers=app\nSelector=a=b"), RULE("ExitCodes=!0\nSelector=a"), "a:1", "covers all"},
    {RULE("OOMScope=node\nNamespaces=team-a"), RULE("OOMScope=pod node\nNamespaces=team-*"), "a:1", "covers all"},
    {RULE("ExitCodes=64-78"), RULE("ExitCodes=75")},
    {RULE("ExitCodes=139"), RULE("Signals=SEGV")},
    {RULE("OOMScope=node"), RULE("")},
    {RULE("Containers=log-*"), RULE("Containers=!log-a")},
    {RULE("ExitCodes=1"), RULE("Namespaces=x")},
    {RULE("ExitCodes=1"), RULE("Shadow=yes")},
    {RULE("Selector=ml=a"), HANDS_OFF, "a:1", "Recovery=None from b:4"},
    {RULE("ExitCodes=1"), HANDS_OFF},
    {RULE("Selector=ml"), HANDS_OFF "[Policy]\nSelector=ml=mine\nRecovery=Kubelet"},
    {"[Rule]\nAction=Ignore", "[Policy]\nRecovery=None"},
};

START_TEST(only_what_is_surely_not_meant_gets_a_warning) {
    _cleanup_config_ Config *config = config_new();
    const char *const *each = doubtful[_i];

    config_add_text(config, "a", each[0]);
    config_add_text(config, "b", each[1]);
    assert_origins(&config->errors, "");
    review_config(config);
    assert_origins(&config->warnings, string_or(each[2], ""));
    FOREACH(warning, config->warnings.items, config->warnings.n)
        ck_assert_msg(strstr(warning->message, each[3]), "\"%s\" lacks \"%s\"", warning->message, each[3]);
}

static const struct {
    const char *head, *repeated;
    size_t times;
    const char *expected;
} excesses[] = {
    {"", "#\n", CONFIG_FILE_MAX, "larger than the limit of 256 KiB"},
    {"", "[Policy]\n", CONFIG_SECTIONS_MAX + 1, ":1025: there can be at most 1024 [Policy] and [Rule] sections"},
    {"[Policy]\n", "DryRun=no\n", CONFIG_ASSIGNMENTS_MAX + 1, "at most 64 settings"},
    {"[Policy]\nSelector=", "a,", SETTING_VALUE_MAX / 2 + 1, "a value holds at most 4096 bytes"},
    {"[Policy]\nNamespaces=", "a \\\n", 2 * SETTING_VALUE_MAX, ":2: a line holds at most 8192 bytes"},
};

START_TEST(a_limit_is_named) {
    scratch_write(MAIN, excesses[_i].head);

    FILE *file = fopen(MAIN, "ae");
    for (size_t i = 0; i < excesses[_i].times; i++)
        ck_assert_int_ge(fputs(excesses[_i].repeated, file), 0);
    ck_assert_int_eq(fclose(file), 0);
    assert_refused(excesses[_i].expected);
}

START_TEST(an_empty_value_clears_or_resets) {
    _cleanup_config_ Config *config =
        load_text("[Agent]\nProtectedNamespaces=\nProtectedNamespaces=a\nDeleteLimit=off\nDeleteLimit=\nNodeName=n\n"
                  "NodeName=\nHoldCordon=OFF\nRuntimeEndpoint=unix:///run/x.sock\n");

    assert_list(&config->protected_namespaces, "a");
    ck_assert_uint_eq(config->delete_limit.count, 5);
    ck_assert(!config->node_name && !config->hold_cordon);
    ck_assert_str_eq(discover_runtime_endpoint(config), "/run/x.sock");
    ck_assert_str_eq(config->origins[KEY_DELETE_LIMIT], MAIN ":5");
}

START_TEST(keys_across_nodes_are_read) {
    _cleanup_config_ Config *config =
        load_text("[Agent]\nClusterDeleteLimit=1000/7d\n[Policy]\nOwnerDeleteLimit=2/10min\n"
                  "GroupBy=example.com/name\nGroupBy=Group_index\n");
    _cleanup_(policy_done) Policy policy = {0};

    ck_assert_uint_eq(config->cluster_delete_limit.count, 1000);
    ck_assert_uint_eq(config->cluster_delete_limit.span_usec, 7 * USEC_PER_DAY);
    policy_resolve(config->sections, config->n_sections, &(Pod){0}, &policy);
    ck_assert_uint_eq(policy.owner_delete_limit.count, 2);
    ck_assert_uint_eq(policy.owner_delete_limit.span_usec, 10 * USEC_PER_MINUTE);
    assert_list(&policy.group_by, "example.com/name Group_index");
}

static const struct {
    const char *text;
    bool needs_shared_state;
} sharings[] = {
    {"[Agent]\nClusterDeleteLimit=1/1min", true},
    {"[Policy]\nOwnerDeleteLimit=1/1min", true},
    {"[Policy]\nGroupBy=job", true},
    {"[Policy]\nRecovery=Delete\nReplaceLimit=3", false},
    {"[Agent]\nClusterDeleteLimit=1/1min\nClusterDeleteLimit=off\n[Policy]\nOwnerDeleteLimit=off", false},
    {"[Policy]\nShadow=yes\nOwnerDeleteLimit=1/1min", false},
};

START_TEST(only_keys_across_nodes_need_the_shared_state) {
    _cleanup_config_ Config *config = load_text(sharings[_i].text);

    ck_assert_int_eq(config_needs_shared_state(config), sharings[_i].needs_shared_state);
}

static void write_marker(const char *path, const char *marker) {
    _cleanup_free_ char *text = xasprintf("[Agent]\nProtectedNamespaces=%s\n", marker);

    scratch_write(path, text);
}

START_TEST(drop_ins_go_by_name_and_mask_each_other) {
    write_marker(MAIN, "main");
    write_marker(USR "10.conf", "usr-10");
    write_marker(ETC "20.conf", "etc-20");
    write_marker(RUN "20.conf", "hidden");
    write_marker(RUN "30.conf", "run-30");
    write_marker(LOCAL "30.conf", "hidden");
    write_marker(LOCAL "40.conf", "local-40");
    write_marker(USR "40.conf", "hidden");
    write_marker(USR "50.conf", "masked");
    ck_assert_int_eq(symlink("/dev/null", ETC "50.conf"), 0);
    write_marker(USR "60.conf", "masked");
    scratch_write(ETC "60.conf", "");
    write_marker("/mnt/share/preset", "linked");
    ck_assert_int_eq(symlink("/share/preset", ETC "70.conf"), 0);
    write_marker("/mnt/etc/podmend/near", "relative");
    ck_assert_int_eq(symlink("../near", ETC "80.conf"), 0);
    write_marker(ETC "90.conf.dpkg-old", "ignored");
    write_marker(ETC ".90.conf", "ignored");

    _cleanup_config_ Config *config = load();
    assert_list(&config->protected_namespaces, "kube-system main usr-10 etc-20 run-30 local-40 linked relative");
}

START_TEST(a_section_ends_with_its_file) {
    scratch_write(MAIN, "[Policy]\nNamespaces=a\n");
    scratch_write(ETC "more.conf", "Recovery=Delete\n");
    assert_refused(ETC "more.conf:1: Recovery= belongs in [Policy]");
}

START_TEST(a_drop_in_that_cannot_be_read_is_an_error) {
    scratch_mkdir(ETC "b.conf");
    assert_refused(ETC "b.conf: it is not a regular file");
    ck_assert_int_eq(symlink("/gone", ETC "a.conf"), 0);
    assert_refused(ETC "a.conf: cannot open /mnt/gone");
    ck_assert_int_eq(symlink("0.conf", ETC "0.conf"), 0);
    assert_refused("Too many levels");
}

START_TEST(what_is_printed_has_origins_and_reads_back) {
    _cleanup_config_ Config *config = load_text("[Agent]\nProtectedNamespaces=\nProtectedNamespaces=a\n"
                                                "[Policy]\nNamespaces=b*,c\nStartDeadlineSec=90\nDeleteOwners=Pool\n");
    _cleanup_free_ char *text = config_format(config);

    ck_assert_ptr_nonnull(strstr(text, "#DeleteLimit=5/1min\n"));
    ck_assert_ptr_nonnull(strstr(text,
                                 "# " MAIN ":4\n[Policy]\nNamespaces=b* c\n# " MAIN ":6\nStartDeadlineSec=1min 30s\n"
                                 "# Replaces the default.\n# " MAIN ":7\nDeleteOwners=Pool\n"));

    _cleanup_config_ Config *again = load_text(text);
    assert_list(&again->protected_namespaces, "a");
    ck_assert_uint_eq(again->sections[0].n_assignments, 2);
}

START_TEST(log_level_is_a_name_or_a_number) {
    static const struct {
        const char *text;
        int level;
    } levels[] = {{"emerg", LOG_EMERG}, {"0", LOG_EMERG}, {"err", LOG_ERR}, {"Warning", LOG_WARNING},
                  {"debug", LOG_DEBUG}, {"7", LOG_DEBUG}, {"", LOG_INFO}};

    FOREACH(each, levels, ELEMENTSOF(levels)) {
        _cleanup_free_ char *text = xasprintf("[Agent]\nLogLevel=crit\nLogLevel=%s\n", each->text);
        _cleanup_config_ Config *config = load_text(text);

        ck_assert_int_eq(config->log_level, each->level);
    }
    scratch_write(MAIN, "[Agent]\nLogLevel=8\n");
    assert_refused("from 0 (emerg) to 7 (debug)");
    scratch_write(MAIN, "[Agent]\nLogLevel=error\n");
    assert_refused("did you mean err?");
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_test(tests, defaults_without_any_file);
    tcase_add_loop_test(tests, each_way_to_save_a_file_reads_the_same, 0, ELEMENTSOF(spellings));
    tcase_add_loop_test(tests, a_mistake_is_named, 0, ELEMENTSOF(mistakes));
    tcase_add_loop_test(tests, no_suggestion_is_far_fetched, 0, ELEMENTSOF(strangers));
    tcase_add_test(tests, every_error_is_found_once);
    tcase_add_loop_test(tests, only_what_is_surely_not_meant_gets_a_warning, 0, ELEMENTSOF(doubtful));
    tcase_add_loop_test(tests, a_limit_is_named, 0, ELEMENTSOF(excesses));
    tcase_add_test(tests, an_empty_value_clears_or_resets);
    tcase_add_test(tests, keys_across_nodes_are_read);
    tcase_add_loop_test(tests, only_keys_across_nodes_need_the_shared_state, 0, ELEMENTSOF(sharings));
    tcase_add_test(tests, drop_ins_go_by_name_and_mask_each_other);
    tcase_add_test(tests, a_section_ends_with_its_file);
    tcase_add_test(tests, a_drop_in_that_cannot_be_read_is_an_error);
    tcase_add_test(tests, what_is_printed_has_origins_and_reads_back);
    tcase_add_test(tests, log_level_is_a_name_or_a_number);
    return scratch_run("config", tests);
}
