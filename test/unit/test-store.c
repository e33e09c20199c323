/* The state folder: what counts as a change to write, and as a loss of what was written. */
#include <sys/stat.h>

#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "agent/store/store.h"
#include "test/unit/support/scratch.h"

#define FOLDER "/mnt/state"

static bool is_written;

static void on_written(_unused_ void *userdata, const char *failure) {
    ck_assert_pstr_eq(failure, NULL);
    is_written = true;
}

/* The store trusts a folder's time only once it is over two seconds old. */
static bool has_settled(const char *path) {
    struct stat st;

    ck_assert_int_eq(stat(path, &st), 0);
    return clock_wall() / USEC_PER_SEC >= (usec_t)st.st_ctim.tv_sec + 3;
}

static void let_folders_settle(void) {
    while (!has_settled(FOLDER) || !has_settled(FOLDER "/pods"))
        (void)sd_event_run(loop_get(), 100 * USEC_PER_MSEC);
}

static const char *const files[] = {FOLDER "/node", FOLDER "/pods/uid"};

START_TEST(file_removed_from_a_folder_at_rest_is_missed) {
    DeleteLimiter limiter = {0};
    const PodRef ref = {.uid = (char *)"uid", .runtime_uid = (char *)"uid"};
    Store *store = store_open(FOLDER, &limiter, &(StoreHandlers){.written = on_written});

    (void)store_put_pod(store, &ref, cJSON_CreateObject());
    ck_assert(loop_run_until(&is_written, USEC_PER_MINUTE));
    let_folders_settle();
    for (unsigned i = 0; i < 2; i++)
        ck_assert_int_eq(store_find_loss(store), STORE_LOSS_NONE);

    ck_assert_int_eq(unlink(files[_i]), 0);
    /* The check may come long after the removal. */
    let_folders_settle();
    ck_assert_int_eq(store_find_loss(store), STORE_LOSS_FILES);
    store_free(store);
    loop_free();
}

START_TEST(file_is_replaced_over_what_a_crash_has_left) {
    _cleanup_free_ char *text = NULL;
    Error error;

    scratch_write("/mnt/.file.new", "left by a crash");
    ck_assert_int_eq(file_replace("/mnt/file", "new", 0600, true, &error), 0);
    ck_assert_int_eq(file_read("/mnt/file", KIB, &text, NULL, &error), 0);
    ck_assert_str_eq(text, "new");
    ck_assert(!scratch_exists("/mnt/.file.new"));
}

static uint64_t hash_of(const char *text) {
    _cleanup_json_ cJSON *json = cJSON_Parse(text);

    ck_assert_ptr_nonnull(json);
    return json_hash(json);
}

START_TEST(hash_tells_values_keys_types_and_nesting_apart) {
    static const char *const texts[] = {
        "{}",
        "[]",
        "{\"a\":1}",
        "{\"a\":2}",
        "{\"b\":1}",
        "{\"a\":\"1\"}",
        "{\"a\":true}",
        "{\"a\":false}",
        "{\"a\":null}",
        "{\"a\":\"bc\"}",
        "{\"ab\":\"c\"}",
        "[[1],2]",
        "[[1,2]]",
        "[2,[1]]",
        "[[],[]]",
        "[[[]]]",
    };

    for (size_t i = 0; i < ELEMENTSOF(texts); i++)
        for (size_t j = 0; j < ELEMENTSOF(texts); j++)
            ck_assert_msg((hash_of(texts[i]) == hash_of(texts[j])) == (i == j), "%s, %s", texts[i], texts[j]);
}

START_TEST(hash_covers_large_numbers) {
    _cleanup_json_ cJSON *one = cJSON_CreateObject(), *other = cJSON_CreateObject();

    json_add_int(one, "usec", INT64_MAX);
    json_add_int(other, "usec", INT64_MAX - 1);
    ck_assert_uint_ne(json_hash(one), json_hash(other));
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_loop_test(tests, file_removed_from_a_folder_at_rest_is_missed, 0, ELEMENTSOF(files));
    tcase_add_test(tests, file_is_replaced_over_what_a_crash_has_left);
    tcase_add_test(tests, hash_tells_values_keys_types_and_nesting_apart);
    tcase_add_test(tests, hash_covers_large_numbers);
    return scratch_run("store", tests);
}
