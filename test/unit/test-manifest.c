/* The reader of files of objects: the work that it does, and marks that fall between two pieces of a file. */
#include <stdio.h>
#include <sys/mman.h>

#include "agent/base/file.h"
#include "agent/manifest/manifest.h"
#include "test/unit/support/scratch.h"

#define PIECE (64 * KIB)
#define N_KEYS 10000
/* A balanced tree of 10,000 keys is 14 to 28 deep, and is searched a few times for each. A list takes 5,000. */
#define COMPARISONS_PER_KEY_MAX 200

static size_t n_comparisons;

/* This replaces the C library's, for cJSON too, and so counts the work of finding keys without a clock. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int strcmp(const char *a, const char *b) {
    n_comparisons++;
    while (*a && *a == *b)
        a++, b++;
    return (unsigned char)*a - (unsigned char)*b;
}

static int on_object(void *userdata, const char *kind, const cJSON *object, _unused_ Error *error) {
    string_extend(userdata, " ", "%s:%d", kind, cJSON_GetArraySize(json_get(object, "data")));
    return 0;
}

static FILE *open_text(void) {
    FILE *file = fdopen(memfd_create("manifest", MFD_CLOEXEC), "w+");

    ck_assert_ptr_nonnull(file);
    return file;
}

/* Closes the file. Gives each object's kind and the size of its data, or else the error. */
static char *read_text(FILE *file) {
    char *seen = NULL;
    Error error;

    ck_assert_int_eq(fseek(file, 0, SEEK_SET), 0);
    if (manifest_read_fd(fileno(file), "file", &(ManifestHandler){.object = on_object, .userdata = &seen}, &error) < 0)
        string_set(&seen, error.message);
    ck_assert_int_eq(fclose(file), 0);
    return seen;
}

static const struct {
    const char *head, *before_number, *after_number, *tail;
    size_t n_mappings;
} wide[] = {
    {"kind: A\ndata:\n", "  key", ": x\n", "", 1},
    {"kind: A\nbase: &base\n", "  key", ": x\n", "data: {<<: [*base, *base], key0: y}\n", 3},
    {"kind: A\ndata:\n", "- &anchor", " x\n", "", 1},
};

START_TEST(a_key_is_not_compared_with_all_others) {
    FILE *file = open_text();

    (void)fputs(wide[_i].head, file);
    for (size_t n = 0; n < N_KEYS; n++)
        (void)fprintf(file, "%s%zu%s", wide[_i].before_number, n, wide[_i].after_number);
    (void)fputs(wide[_i].tail, file);

    n_comparisons = 0;
    _cleanup_free_ char *seen = read_text(file);
    ck_assert_str_eq(seen, "A:10000");
    ck_assert_uint_ge(n_comparisons, N_KEYS);
    ck_assert_uint_le(n_comparisons, wide[_i].n_mappings * N_KEYS * COMPARISONS_PER_KEY_MAX);
}

#define LOG_OF "logs for container app of pod shop/web ====\n"

START_TEST(a_log_is_left_out_wherever_a_piece_ends) {
    for (int padding = PIECE - 250; padding < (int)PIECE; padding++) {
        FILE *file = open_text();

        (void)fprintf(file, "kind: A\n#%*s\n==== START " LOG_OF "kind: B\n", padding, "");
        (void)fputs("cut short==== END " LOG_OF "---\nkind: C\n", file);

        _cleanup_free_ char *seen = read_text(file);
        ck_assert_str_eq(seen, "A:0 C:0");
    }
}

START_TEST(a_log_may_have_a_line_of_several_pieces) {
    for (int length = (2 * PIECE) - 150; length < (int)(2 * PIECE); length++) {
        FILE *file = open_text();

        (void)fprintf(file, "kind: A\n==== START " LOG_OF "%0*d==== END " LOG_OF "---\nkind: C\n", length, 0);

        _cleanup_free_ char *seen = read_text(file);
        ck_assert_str_eq(seen, "A:0 C:0");
    }
}

START_TEST(a_mark_within_a_line_is_text) {
    for (int padding = PIECE - 600; padding < (int)PIECE; padding++) {
        FILE *file = open_text();

        (void)fprintf(file, "kind: A\n#%*s==== START " LOG_OF "#%600s\n---\nkind: B\n", padding, "", "");

        _cleanup_free_ char *seen = read_text(file);
        ck_assert_str_eq(seen, "A:0 B:0");
    }
}

int main(void) {
    TCase *tests = tcase_create("manifest");

    tcase_add_loop_test(tests, a_key_is_not_compared_with_all_others, 0, ELEMENTSOF(wide));
    tcase_add_test(tests, a_log_is_left_out_wherever_a_piece_ends);
    tcase_add_test(tests, a_log_may_have_a_line_of_several_pieces);
    tcase_add_test(tests, a_mark_within_a_line_is_text);
    return scratch_run("manifest", tests);
}
