/* The search for a hold: its rules, its result against brute force, and its bounds. */
#include "policy/hold/hold-trials.h"
#include "test/unit/support/scratch.h"

#define PODS_MAX 128

/* Each test has a process of its own. */
static Pod pods[PODS_MAX];
static HoldPod candidates[PODS_MAX];
static Labels ledgers[PODS_MAX], today, taints, held;
static size_t n_pods;
static Policy policy;
static Labels kubelet_labels;
static HoldNode node = {.name = "n1",
                        .labels = &today,
                        .taints = &taints,
                        .hold_labels = true,
                        .kubelet_labels = &kubelet_labels,
                        .has_node_rights = true};

static void clear(void) {
    for (size_t i = 0; i < n_pods; i++) {
        affinity_done(&pods[i].affinity);
        free(TAKE_PTR(pods[i].ref.uid));
        labels_done(&ledgers[i]);
    }
    n_pods = 0;
    labels_done(&today);
    labels_done(&taints);
    labels_done(&kubelet_labels);
    labels_done(&held);
}

static Labels parse_labels(const char *text) {
    _cleanup_(selector_done) Selector selector = {0};
    Labels labels = {0};

    ck_assert(!*text || selector_parse(text, &selector, &(Error){0}) == 0);
    FOREACH(each, selector.items, selector.n)
        labels_set(&labels, each->key, each->values.items[0]);
    return labels;
}

static void add_term(size_t pod, const char *text) {
    Affinity *affinity = &pods[pod].affinity;

    affinity->required = true;
    ck_assert_int_eq(selector_parse(text, &APPEND(affinity->terms, affinity->n_terms)->labels, &(Error){0}), 0);
}

/* A running pod. Either text may be NULL. */
static size_t add_pod(const char *term, const char *ledger) {
    size_t i = n_pods++;

    pods[i] = (Pod){.ref.uid = xasprintf("%03zu", i)};
    ledgers[i] = parse_labels(string_or(ledger, ""));
    candidates[i] = (HoldPod){&pods[i], &policy, ledger ? &ledgers[i] : NULL, .running = true};
    if (term)
        add_term(i, term);
    return i;
}

static void plan(void) {
    labels_done(&held);
    held = hold_plan(&node, candidates, n_pods);
}

static const struct {
    const char *today, *term, *ledger, *held;
    AdmissionForecast forecast;
} lone_pods[] = {
    {"a=2,b=2", "a=1", "a=1,b=1", "a=1,b=2", FORECAST_HELD},
    {"a=2", "a=1", NULL, "a=1", FORECAST_HELD},
    {"", "a in (1,3)", "a=3", "a=3", FORECAST_HELD},
    {"", "a in (1,3)", NULL, "", FORECAST_UNKNOWN_VALUE},
    {"", "a in (1,3),a!=1", NULL, "a=3", FORECAST_HELD},
    {"", "a", NULL, "", FORECAST_UNKNOWN_VALUE},
    {"a=9", "a<5", NULL, "a=9", FORECAST_UNKNOWN_VALUE},
    {"a=2", "a!=2", "a=1", "a=1", FORECAST_HELD},
    {"a=2", "a!=2", NULL, "", FORECAST_HELD},
    {"a=2", "!a", "", "", FORECAST_HELD},
    {"a=1", "a=1", NULL, "a=1", FORECAST_MATCHES},
    {"", "a=1,node-role.kubernetes.io/x=1", NULL, "", FORECAST_RESTRICTED_LABEL},
    {"kubernetes.io/os=b", "kubernetes.io/os=a", NULL, "kubernetes.io/os=b", FORECAST_KUBELET_LABEL},
};

START_TEST(values_come_from_the_ledger_or_the_only_choice) {
    _cleanup_(labels_done) Labels expected = parse_labels(lone_pods[_i].held);

    today = parse_labels(lone_pods[_i].today);
    add_pod(lone_pods[_i].term, lone_pods[_i].ledger);
    plan();
    ck_assert_str_eq(forecast_names[candidates[0].forecast], forecast_names[lone_pods[_i].forecast]);
    ck_assert(labels_equal(&held, &expected));
}

static void expect_forecast(AdmissionForecast forecast) {
    plan();
    ck_assert_str_eq(forecast_names[candidates[0].forecast], forecast_names[forecast]);
    ck_assert_int_eq(labels_equal(&held, &today), forecast != FORECAST_HELD);
}

START_TEST(some_pods_get_no_hold) {
    add_pod("a=1", NULL);
    candidates[0].admitted_during_hold = true;
    expect_forecast(FORECAST_ADMITTED_DURING_HOLD);
    ledgers[0] = parse_labels("a=1");
    candidates[0].admitted_labels = &ledgers[0];
    expect_forecast(FORECAST_HELD);
    policy = (Policy){.on_drift = ON_DRIFT_DELETE, .dry_run = true};
    expect_forecast(FORECAST_HELD);
    policy = (Policy){.on_drift = ON_DRIFT_DELETE, .recovery = RECOVERY_NONE};
    expect_forecast(FORECAST_HELD);
    node.obstacle = FORECAST_SERVER_OUT_OF_REACH;
    expect_forecast(FORECAST_SERVER_OUT_OF_REACH);
    node.hold_labels = false;
    expect_forecast(FORECAST_HOLD_OFF);
    policy.recovery = RECOVERY_KUBELET;
    expect_forecast(FORECAST_ON_DRIFT_DELETE);
    candidates[0].running = false;
    expect_forecast(FORECAST_NOT_RUNNING);
    taints = parse_labels("t=1");
    expect_forecast(FORECAST_TAINT);
    pods[0].terminating = true;
    expect_forecast(FORECAST_TERMINATING);
}

START_TEST(a_restricted_term_is_final_only_where_no_other_could_help) {
    add_term(add_pod("k8s.io/a=1", NULL), "b");
    expect_forecast(FORECAST_UNKNOWN_VALUE);
    candidates[0].admitted_labels = &ledgers[0];
    expect_forecast(FORECAST_RESTRICTED_LABEL);
}

START_TEST(a_node_may_set_only_some_labels) {
    static const char *const allowed[] = {"a",
                                          "kubernetes.io",
                                          "notkubernetes.io/a",
                                          "x.node.kubernetes.io/a",
                                          "kubelet.kubernetes.io/a",
                                          "topology.kubernetes.io/zone"};
    static const char *const refused[] = {"k8s.io/a", "x.k8s.io/a", "kubernetes.io/role", "xnode.kubernetes.io/a",
                                          "node-restriction.kubernetes.io/a"};

    FOREACH(key, allowed, ELEMENTSOF(allowed))
        ck_assert_msg(label_is_open_to_nodes(*key), "%s", *key);
    FOREACH(key, refused, ELEMENTSOF(refused))
        ck_assert_msg(!label_is_open_to_nodes(*key), "%s", *key);
}

#define N_KEYS 4
#define N_VALUES 4
static const char *const keys[N_KEYS] = {"a", "b", "c", "d"}, *const values[N_VALUES] = {NULL, "1", "2", "3"};
static unsigned seed;

static size_t roll(size_t sides) {
    return (size_t)(rand_r(&seed) >> 8) % sides;
}

/* Sets the labels to one of the N_VALUES^N_KEYS combinations. */
static void set_combination(Labels *labels, size_t number) {
    for (size_t key = 0; key < N_KEYS; key++, number /= N_VALUES)
        labels_set(labels, keys[key], values[number % N_VALUES]);
}
#define N_COMBINATIONS 256

/* It has each key at most once, and different values for In. */
static void fill_randomly(Selector *selector) {
    for (size_t key = roll(N_KEYS), left = 1 + roll(2); left > 0; left--, key = (key + 1) % N_KEYS) {
        Operator op = roll(2) ? OPERATOR_IN : (Operator)(OPERATOR_IN + roll(6));
        Requirement *requirement = selector_add(selector, keys[key], op);
        size_t value = roll(3);

        if (op != OPERATOR_EXISTS && op != OPERATOR_DOES_NOT_EXIST)
            strv_push(&requirement->values, values[1 + value]);
        if (op <= OPERATOR_NOT_IN && roll(3) == 0)
            strv_push(&requirement->values, values[1 + (value + 1) % 3]);
    }
}

static void add_random_pod(void) {
    size_t i = add_pod(NULL, roll(4) ? "" : NULL);
    Affinity *affinity = &pods[i].affinity;

    if (roll(3) == 0)
        fill_randomly(&affinity->node_selector);
    for (size_t left = roll(4); left > 0; left--)
        fill_randomly(&APPEND(affinity->terms, affinity->n_terms)->labels);
    affinity->required = affinity->n_terms > 0;
    for (size_t tries = 0; tries == 0 || (tries < 20 && !affinity_matches(affinity, "n1", &ledgers[i])); tries++)
        set_combination(&ledgers[i], roll(N_COMBINATIONS));
}

static bool asks_for(const HoldPod *pod, const Selector *selector, const char *key, const char *value) {
    FOREACH(each, selector->items, selector->n)
        if (streq(each->key, key) && !requirement_accepts(each, labels_get(&today, key)) &&
            requirement_accepts(each, value))
            return pod->admitted_labels ? streq(labels_get(pod->admitted_labels, key), value)
                                        : !value || (each->op == OPERATOR_IN && each->values.n == 1);
    return false;
}

static bool some_drifted_pod_asks_for(const char *key, const char *value) {
    FOREACH(each, candidates, n_pods) {
        const Affinity *affinity = &each->pod->affinity;
        bool asks = asks_for(each, &affinity->node_selector, key, value);

        FOREACH(term, affinity->terms, affinity->n_terms)
            asks |= asks_for(each, &term->labels, key, value);
        if (asks && !affinity_matches(affinity, "n1", &today))
            return true;
    }
    return false;
}

/* More pods count before fewer changes. -1 for labels that harm a pod or are made up. */
static int merit(const Labels *labels) {
    _cleanup_(strv_done) Strv changed = labels_differences(&today, labels);
    int points = N_KEYS - (int)changed.n;

    FOREACH(key, changed.items, changed.n)
        if (!some_drifted_pod_asks_for(*key, labels_get(labels, *key)))
            return -1;
    FOREACH(pod, pods, n_pods)
        if (affinity_matches(&pod->affinity, "n1", labels))
            points += N_KEYS + 1;
        else if (affinity_matches(&pod->affinity, "n1", &today))
            return -1;
    return points;
}

static void check_forecasts(void) {
    FOREACH(each, candidates, n_pods) {
        bool matches = affinity_matches(&each->pod->affinity, "n1", &held);

        if (forecast_survives(each->forecast) != matches || (each->matches && !matches))
            ck_abort_msg("pod %s is %s", each->pod->ref.uid, forecast_names[each->forecast]);
    }
}

START_TEST(the_plan_is_as_good_as_brute_force) {
    _cleanup_(labels_done) Labels tried = {0};
    unsigned n_holds = 0, n_rounds = 2000;

    for (unsigned round = 0; round < n_rounds; round++, clear()) {
        int best = 0;

        seed = round;
        set_combination(&today, roll(N_COMBINATIONS));
        for (size_t left = 1 + roll(7); left > 0; left--)
            add_random_pod();
        for (size_t number = 0; number < N_COMBINATIONS; number++) {
            set_combination(&tried, number);
            int points = merit(&tried);
            best = MAX(best, points);
        }

        plan();
        ck_assert_msg(merit(&held) == best, "seed %u: %d, not %d", round, merit(&held), best);
        check_forecasts();
        n_holds += !labels_equal(&held, &today);
    }
    ck_assert_uint_gt(n_holds, n_rounds / 2);
}

START_TEST(a_tie_does_not_depend_on_the_order_of_the_pods) {
    add_pod("a=1", NULL);
    add_pod("a=2", NULL);
    plan();
    ck_assert_str_eq(labels_get(&held, "a"), "1");

    HoldPod first = candidates[0];
    candidates[0] = candidates[1];
    candidates[1] = first;
    plan();
    ck_assert_str_eq(labels_get(&held, "a"), "1");
}

/* A random formula over 60 labels, which an unbounded search would not finish. */
START_TEST(hostile_pods_neither_stall_the_search_nor_cost_a_plain_pod_its_hold) {
    while (n_pods < 110) {
        size_t pod = add_pod(NULL, NULL);

        for (size_t left = 3; left > 0; left--) {
            _cleanup_free_ char *term = NULL;

            for (size_t i = 0; i < 5; i++)
                string_extend(&term, ",", "k%zu=%zu", i * 12 + roll(12), roll(3));
            add_term(pod, term);
        }
    }

    size_t huge = add_pod(NULL, NULL), huge_and_matching = add_pod(NULL, NULL), plain = add_pod("pool=old", NULL);
    for (size_t i = 0; i < 20000; i++) {
        _cleanup_free_ char *term = xasprintf("k%zu=%zu,x%zu=1", i % 60, i % 3, i), *easy = xasprintf("k1=%zu", i % 3);

        add_term(huge, term);
        add_term(huge_and_matching, easy);
    }
    add_term(huge_and_matching, "!k0");

    plan();
    check_forecasts();
    ck_assert_int_eq(candidates[huge].forecast, FORECAST_TOO_COMPLEX);
    ck_assert_int_eq(candidates[huge_and_matching].forecast, FORECAST_MATCHES);
    ck_assert_int_eq(candidates[plain].forecast, FORECAST_HELD);
}

START_TEST(a_hold_changes_at_most_64_labels) {
    while (n_pods < 66) {
        _cleanup_free_ char *term = xasprintf("k%zu=1", n_pods);

        add_pod(term, NULL);
    }
    plan();
    check_forecasts();
    ck_assert_uint_eq(held.n, 64);
    ck_assert_int_eq(candidates[65].forecast, FORECAST_TOO_COMPLEX);
}

START_TEST(another_term_is_no_reason_for_a_value_that_the_node_never_had) {
    today = parse_labels("pool=red");
    add_term(add_pod("tier=payments", "pool=blue"), "pool=blue");
    plan();
    ck_assert_str_eq(labels_get(&held, "pool"), "blue");
    ck_assert_ptr_null(labels_get(&held, "tier"));

    add_pod("pool=red", NULL);
    expect_forecast(FORECAST_CONFLICT);
}

START_TEST(a_label_that_the_kubelet_sets_is_held_only_at_its_value) {
    today = parse_labels("zone=b");
    add_pod("zone=a", "zone=a");
    kubelet_labels = parse_labels("zone=a");
    expect_forecast(FORECAST_HELD);
    labels_set(&kubelet_labels, "zone", "b");
    expect_forecast(FORECAST_KUBELET_LABEL);
    labels_set(&today, "zone", "a");
    expect_forecast(FORECAST_KUBELET_LABEL);
}

/* Against a server that refuses each patch that changes a key of that pattern. Returns the number of dry runs. */
static size_t plan_with_server(const char *pattern, bool refuses_all) {
    _cleanup_(hold_trials_done) HoldTrials trials = {0};
    _cleanup_(strv_done) Strv closed = {0};

    node.has_node_rights = false;
    strv_push(&closed, pattern);
    for (labels_done(&held); !hold_trials_plan(&trials, &node, candidates, n_pods, &held); labels_done(&held)) {
        _cleanup_(strv_done) Strv changed = labels_differences(&today, &held);
        bool refused = refuses_all;

        FOREACH(key, changed.items, changed.n)
            refused |= strv_glob(&closed, *key);
        hold_trials_note(&trials, &today, &held, refused ? "forbidden" : NULL);
    }
    check_forecasts();
    return trials.verdicts.n;
}

START_TEST(the_server_decides_which_labels_can_be_held) {
    add_pod("node-role.kubernetes.io/x=1", NULL);
    add_pod("pool=old", NULL);

    ck_assert_uint_eq(plan_with_server("none", false), 1);
    ck_assert(candidates[0].forecast == FORECAST_HELD && candidates[1].forecast == FORECAST_HELD);
    plan_with_server("node-role*", false);
    ck_assert(candidates[0].forecast == FORECAST_RESTRICTED_LABEL && candidates[1].forecast == FORECAST_HELD);
    plan_with_server("pool", false);
    ck_assert(candidates[0].forecast == FORECAST_HELD && candidates[1].forecast == FORECAST_RESTRICTED_LABEL);
    ck_assert_uint_eq(plan_with_server("none", true), 2);
    ck_assert(candidates[0].forecast == FORECAST_PATCH_REFUSED && candidates[1].forecast == FORECAST_PATCH_REFUSED);
}

START_TEST(a_pod_that_matches_costs_no_dry_run) {
    add_pod("!a", NULL);
    ck_assert_uint_eq(plan_with_server("*", true), 0);
}

START_TEST(a_pod_with_many_closed_labels_costs_no_other_its_hold) {
    size_t plain = add_pod("pool=old", NULL);

    while (n_pods < 100) {
        _cleanup_free_ char *term = xasprintf("k8s.io/a%zu=1,k8s.io/b%zu=1", n_pods, n_pods);

        add_pod(term, NULL);
    }
    ck_assert_uint_le(plan_with_server("k8s.io/*", false), 100);
    ck_assert_int_eq(candidates[plain].forecast, FORECAST_HELD);
}

int main(void) {
    TCase *tests = tcase_create("hold");

    tcase_add_checked_fixture(tests, NULL, clear);
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, values_come_from_the_ledger_or_the_only_choice, 0, ELEMENTSOF(lone_pods));
    tcase_add_test(tests, some_pods_get_no_hold);
    tcase_add_test(tests, a_restricted_term_is_final_only_where_no_other_could_help);
    tcase_add_test(tests, a_node_may_set_only_some_labels);
    tcase_add_test(tests, the_plan_is_as_good_as_brute_force);
    tcase_add_test(tests, a_tie_does_not_depend_on_the_order_of_the_pods);
    tcase_add_test(tests, hostile_pods_neither_stall_the_search_nor_cost_a_plain_pod_its_hold);
    tcase_add_test(tests, a_hold_changes_at_most_64_labels);
    tcase_add_test(tests, another_term_is_no_reason_for_a_value_that_the_node_never_had);
    tcase_add_test(tests, a_label_that_the_kubelet_sets_is_held_only_at_its_value);
    tcase_add_test(tests, the_server_decides_which_labels_can_be_held);
    tcase_add_test(tests, a_pod_that_matches_costs_no_dry_run);
    tcase_add_test(tests, a_pod_with_many_closed_labels_costs_no_other_its_hold);
    return scratch_run("hold", tests);
}
