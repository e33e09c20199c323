/* The corners in which the matcher has to agree with the kubelet. */
#include "policy/model/affinity.h"
#include "test/unit/support/scratch.h"

typedef struct Corner {
    const char *label; /* the node's value for "k", or NULL */
    const char *key;
    const char *values[3];
    Operator op;
    bool matches;
} Corner;

static const Corner expressions[] = {
    {"a", "k", {"b", "a"}, OPERATOR_IN, true},
    {"a", "k", {"A"}, OPERATOR_IN, false},
    {"", "k", {""}, OPERATOR_IN, true},
    {NULL, "k", {""}, OPERATOR_IN, false},
    {NULL, "k", {"a"}, OPERATOR_NOT_IN, true},
    {NULL, "k", {""}, OPERATOR_NOT_IN, true},
    {"a", "k", {"a"}, OPERATOR_NOT_IN, false},
    {"", "k", {0}, OPERATOR_EXISTS, true},
    {"", "k", {0}, OPERATOR_DOES_NOT_EXIST, false},
    {"a", "K", {0}, OPERATOR_DOES_NOT_EXIST, true},
    {"10", "k", {"9"}, OPERATOR_GT, true},
    {"007", "k", {"08"}, OPERATOR_LT, true},
    {"5", "k", {"5"}, OPERATOR_GT, false},
    {"5", "k", {"5"}, OPERATOR_LT, false},
    {"9223372036854775807", "k", {"9223372036854775806"}, OPERATOR_GT, true},
    {"9223372036854775808", "k", {"0"}, OPERATOR_GT, false},
    {"1e3", "k", {"0"}, OPERATOR_GT, false},
    {"", "k", {"1"}, OPERATOR_LT, false},
    {NULL, "k", {"1"}, OPERATOR_LT, false},
    /* Each of these would hold, if it were valid. */
    {"5", "k", {"-1"}, OPERATOR_GT, false},
    {"5", "k", {"+1"}, OPERATOR_GT, false},
    {"5", "k", {"0x10"}, OPERATOR_LT, false},
    {"5", "k", {"9223372036854775808"}, OPERATOR_LT, false},
    {"5", "k", {"1", "2"}, OPERATOR_GT, false},
    {"a", "k", {"a", "not valid"}, OPERATOR_IN, false},
    {"a", "k", {0}, OPERATOR_NOT_IN, false},
    {"a", "k", {"a"}, OPERATOR_EXISTS, false},
    {"a", "Example.com/k", {0}, OPERATOR_DOES_NOT_EXIST, false},
    {"a", "", {0}, OPERATOR_DOES_NOT_EXIST, false},
    {"a", "k", {"a"}, OPERATOR_INVALID, false},
};

static const Corner fields[] = {
    {NULL, "metadata.name", {"n1"}, OPERATOR_IN, true},        {NULL, "metadata.name", {"n2"}, OPERATOR_IN, false},
    {NULL, "metadata.name", {"n2"}, OPERATOR_NOT_IN, true},    {NULL, "metadata.name", {"n1"}, OPERATOR_NOT_IN, false},
    {NULL, "metadata.name", {"n1", "n2"}, OPERATOR_IN, false}, {NULL, "metadata.name", {0}, OPERATOR_EXISTS, false},
    {NULL, "metadata.uid", {"n1"}, OPERATOR_IN, false},        {NULL, "metadata.uid", {"n1"}, OPERATOR_NOT_IN, true},
};

static void check_corner(const Corner *corner, bool is_field) {
    _cleanup_(affinity_done) Affinity affinity = {.required = true};
    _cleanup_(labels_done) Labels labels = {0};
    Term *term = APPEND(affinity.terms, affinity.n_terms);
    Requirement *requirement = selector_add(is_field ? &term->fields : &term->labels, corner->key, corner->op);

    for (const char *const *value = corner->values; *value; value++)
        strv_push(&requirement->values, *value);
    labels_set(&labels, "k", corner->label);
    ck_assert_int_eq(affinity_matches(&affinity, "n1", &labels), corner->matches);
}

START_TEST(an_expression_matches_as_in_the_kubelet) {
    check_corner(&expressions[_i], false);
}

START_TEST(a_field_matches_as_in_the_kubelet) {
    check_corner(&fields[_i], true);
}

START_TEST(the_selector_and_any_one_term_must_hold) {
    _cleanup_(affinity_done) Affinity affinity = {0};
    const Labels none = {0};

    ck_assert(affinity_matches(&affinity, "n1", &none));
    affinity.required = true;
    ck_assert_msg(!affinity_matches(&affinity, "n1", &none), "no terms");
    (void)APPEND(affinity.terms, affinity.n_terms);
    ck_assert_msg(!affinity_matches(&affinity, "n1", &none), "an empty term");
    selector_add(&APPEND(affinity.terms, affinity.n_terms)->labels, "k", OPERATOR_NOT_IN);
    ck_assert_msg(!affinity_matches(&affinity, "n1", &none), "an invalid term");
    selector_add(&APPEND(affinity.terms, affinity.n_terms)->labels, "k", OPERATOR_DOES_NOT_EXIST);
    ck_assert_msg(affinity_matches(&affinity, "n1", &none), "a good term after those");
    strv_push(&selector_add(&affinity.node_selector, "k", OPERATOR_IN)->values, "");
    ck_assert(!affinity_matches(&affinity, "n1", &none));
}

START_TEST(every_taint_needs_a_toleration) {
    char a[] = "a", b[] = "b", one[] = "1", empty[] = "";
    const Labels taints = {(Label[]){{a, one}, {b, empty}}, 2};

    ck_assert_pstr_eq(taints_untolerated(&taints, NULL, 0), "a");
    ck_assert_pstr_eq(taints_untolerated(&taints, (Toleration[]){{a, NULL}}, 1), "b");
    ck_assert_pstr_eq(taints_untolerated(&taints, (Toleration[]){{a, empty}, {b, empty}}, 2), "a");
    ck_assert_pstr_eq(taints_untolerated(&taints, (Toleration[]){{b, empty}, {a, one}}, 2), NULL);
    ck_assert_pstr_eq(taints_untolerated(&taints, (Toleration[]){{NULL, NULL}}, 1), NULL);
}

int main(void) {
    TCase *tests = tcase_create("affinity");

    tcase_add_loop_test(tests, an_expression_matches_as_in_the_kubelet, 0, ELEMENTSOF(expressions));
    tcase_add_loop_test(tests, a_field_matches_as_in_the_kubelet, 0, ELEMENTSOF(fields));
    tcase_add_test(tests, the_selector_and_any_one_term_must_hold);
    tcase_add_test(tests, every_taint_needs_a_toleration);
    return scratch_run("affinity", tests);
}
