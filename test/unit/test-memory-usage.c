/* The limit that a container would hit, and what a restart would free, from the files of both cgroup versions. */
#include "agent/kernel/memory-usage.h"
#include "test/unit/support/scratch.h"

#define V1_NO_LIMIT "9223372036854771712\n"

static bool is_v2;

static void write_mib(const char *cgroup, const char *attribute, uint64_t mib) {
    _cleanup_free_ char *path = xasprintf("%s/%s", cgroup, attribute), *text = xasprintf("%" PRIu64 "\n", mib * MIB);

    scratch_write(path, mib != 0 ? text : is_v2 ? "max\n" : V1_NO_LIMIT);
}

/* In MiB. Each cgroup also has much page cache. */
static void set_cgroup(const char *cgroup, uint64_t limit, uint64_t heap, uint64_t files, uint64_t swapped) {
    const char *prefix = is_v2 ? "" : "total_";
    _cleanup_free_ char *path = xasprintf("%s/memory.stat", cgroup);
    _cleanup_free_ char *text = xasprintf("%sactive_anon %" PRIu64 "\n%sinactive_anon %" PRIu64 "\n%sshmem %" PRIu64
                                          "\n%sactive_file 9999999\n",
                                          prefix, heap * MIB, prefix, files * MIB, prefix, files * MIB, prefix);

    if (!is_v2)
        string_extend(&text, "", "active_anon 9999999\ntotal_swap %" PRIu64 "\n", swapped * MIB);
    else if (swapped != 0)
        write_mib(cgroup, "memory.swap.current", swapped);
    scratch_write(path, text);
    write_mib(cgroup, is_v2 ? "memory.max" : "memory.limit_in_bytes", limit);
}

static void allow_swap(uint64_t limit, uint64_t swap) {
    if (is_v2)
        write_mib("pod/app", "memory.swap.max", swap);
    else
        write_mib("pod/app", "memory.memsw.limit_in_bytes", swap != 0 ? limit + swap : 0);
}

static MemorySample expect(uint64_t node_free_swap, uint64_t own, uint64_t used, uint64_t limit) {
    MemoryUsage usage = {0};

    memory_usage_read_limits(&usage, "pod/app", "pod", is_v2);
    memory_usage_read_container(&usage, "pod/app", is_v2);
    memory_usage_read_pod(&usage, "pod", is_v2);

    MemorySample sample = memory_usage_sample(&usage, node_free_swap * MIB);
    ck_assert_uint_eq(sample.own, own * MIB);
    ck_assert_uint_eq(sample.used, used * MIB);
    ck_assert_uint_eq(sample.limit, limit * MIB);
    return sample;
}

START_TEST(the_page_cache_does_not_count_and_a_restart_frees_no_files) {
    is_v2 = _i;
    set_cgroup("pod", 0, 30, 50, 0);
    set_cgroup("pod/app", 100, 30, 50, 0);
    ck_assert(!expect(0, 30, 80, 100).is_pod_limit);
}

START_TEST(the_limit_with_the_least_room_counts) {
    is_v2 = _i;
    set_cgroup("pod/app", 100, 30, 0, 0);
    set_cgroup("pod", 300, 130, 0, 0);
    ck_assert(!expect(0, 30, 30, 100).is_pod_limit);

    /* The files of an earlier run. */
    set_cgroup("pod", 100, 30, 50, 0);
    ck_assert(expect(0, 30, 80, 100).is_pod_limit);

    set_cgroup("pod/app", 0, 30, 0, 0);
    ck_assert(expect(0, 30, 80, 100).is_pod_limit);
    set_cgroup("pod", 0, 30, 50, 0);
    expect(0, 30, 30, 0);
}

START_TEST(swap_is_room_as_far_as_the_node_has_any) {
    is_v2 = _i;
    set_cgroup("pod", 0, 90, 0, 20);
    set_cgroup("pod/app", 100, 90, 0, 20);
    allow_swap(100, 50);
    expect(1000, 110, 110, 150);
    expect(10, 110, 110, 130);
    allow_swap(100, 0);
    expect(1000, 110, 110, 1120);

    allow_swap(100, 50);
    set_cgroup("pod", 100, 95, 0, 20);
    expect(1000, 110, 115, 150);
}

START_TEST(files_that_go_into_swap_are_still_files) {
    is_v2 = _i;
    set_cgroup("pod/app", 100, 0, 96, 40);
    allow_swap(100, 50);
    expect(1000, 0, 136, 150);
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_loop_test(tests, the_page_cache_does_not_count_and_a_restart_frees_no_files, 0, 2);
    tcase_add_loop_test(tests, the_limit_with_the_least_room_counts, 0, 2);
    tcase_add_loop_test(tests, swap_is_room_as_far_as_the_node_has_any, 0, 2);
    tcase_add_loop_test(tests, files_that_go_into_swap_are_still_files, 0, 2);
    return scratch_run("memory-usage", tests);
}
