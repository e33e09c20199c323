#include "policy/model/selector.h"
#include "test/unit/support/scratch.h"

/* Against the labels app=web, example.com/size=10 and blank="". */
static const struct {
    const char *text;
    bool matches;
} selectors[] = {
    {"app=web", true},
    {"app==web", true},
    {" app\t= web ", true},
    {"app=Web", false},
    {"app!=web", false},
    {"tier!=db", true},
    {"app", true},
    {"tier", false},
    {"!tier", true},
    {"! app", false},
    {"blank=", true},
    {"tier=", false},
    {"blank=,app=web", true},
    {"app in (db, web)", true},
    {"app in(db)", false},
    {"blank in ()", true},
    {"app notin (db,web)", false},
    {"tier notin (db)", true},
    {"in in (in)", false},
    {"example.com/size>9", true},
    {"example.com/size>10", false},
    {"example.com/size < 11", true},
    {"app>0", false},
    {"app=web,tier", false},
    {"app=web, !tier, example.com/size in (10)", true},
};

START_TEST(a_selector_matches_as_kubectl_has_it) {
    _cleanup_(selector_done) Selector selector = {0};
    _cleanup_(labels_done) Labels labels = {0};
    Error error = {0};

    labels_set(&labels, "app", "web");
    labels_set(&labels, "example.com/size", "10");
    labels_set(&labels, "blank", "");
    ck_assert_msg(selector_parse(selectors[_i].text, &selector, &error) == 0, "%s", error.message);
    ck_assert_msg(selector_matches(&selector, &labels) == selectors[_i].matches, "%s", selectors[_i].text);
}

static const char *const mistakes[][2] = {
    {" ", "it is empty"},
    {"app=web,", "ends too early"},
    {"app in (a", "ends too early"},
    {"!", "ends too early"},
    {",app", "unexpected \",app\""},
    {"app=web tier=db", "unexpected \"tier=db\""},
    {"app in a", "unexpected \"a\""},
    {"app IN (a)", "unexpected \"IN (a)\""},
    {"!app=web", "unexpected \"=web\""},
    {"app===web", "unexpected \"=web\""},
    {"app: web", "unexpected \"web\""},
    {"\"app=web\"", "not a valid label key"},
    {"a/b/c", "not a valid label key"},
    {"app=web*", "invalid label value"},
    {"size>-1", "invalid label value"},
    {"size>big", "needs one whole number"},
    {"size>9223372036854775808", "needs one whole number"},
};

START_TEST(a_mistake_is_named) {
    Selector selector = {0};
    Error error = {0};

    ck_assert_int_eq(selector_parse(mistakes[_i][0], &selector, &error), -EINVAL);
    ck_assert_msg(strstr(error.message, mistakes[_i][1]), "%s: %s", mistakes[_i][0], error.message);
    ck_assert_uint_eq(selector.n, 0);
}

int main(void) {
    TCase *tests = tcase_create("selector");

    tcase_add_loop_test(tests, a_selector_matches_as_kubectl_has_it, 0, ELEMENTSOF(selectors));
    tcase_add_loop_test(tests, a_mistake_is_named, 0, ELEMENTSOF(mistakes));
    return scratch_run("selector", tests);
}
