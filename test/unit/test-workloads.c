/* Which workloads the metrics name, and for how long. */
#include "agent/daemon/workloads.h"
#include "test/unit/support/scratch.h"

static Workloads workloads;

static void stop(void) {
    workloads_done(&workloads);
}

static PodRef pod_of(const char *owner) {
    return (PodRef){
        .namespace = (char *)"shop", .name = (char *)"pod", .owner_kind = (char *)"Job", .owner_name = (char *)owner};
}

static void note_failure(const char *owner, usec_t minute) {
    PodRef pod = pod_of(owner);

    workloads_count_notice(&workloads, &pod, &(Notice){.event = EVENT_CONTAINER_FAILED}, minute * USEC_PER_MINUTE);
}

START_TEST(failures_lapse_after_half_an_hour) {
    note_failure("web", 100);
    note_failure("web", 112);
    workloads_begin_census(&workloads, 129 * USEC_PER_MINUTE);
    ck_assert_uint_eq(workload_count_recent(workloads.items, OCCURRENCE_FAILURE), 2);
    workloads_begin_census(&workloads, 131 * USEC_PER_MINUTE);
    ck_assert_uint_eq(workload_count_recent(workloads.items, OCCURRENCE_FAILURE), 1);
    workloads_begin_census(&workloads, 141 * USEC_PER_MINUTE);
    ck_assert_uint_eq(workloads.n, 0);
}

START_TEST(series_stay_bounded) {
    for (unsigned n = 0; n < 10 * WORKLOADS_MAX; n++) {
        _cleanup_free_ char *name = xasprintf("job-%u", n);
        PodRef pod = pod_of(name);

        note_failure(name, 100);
        workloads_count_unhealthy(&workloads, &pod, 100 * USEC_PER_MINUTE);
    }
    ck_assert_uint_eq(workloads.n, WORKLOADS_MAX);
    ck_assert_uint_eq(workloads.n_omitted, UINT64_C(9) * WORKLOADS_MAX);
}

START_TEST(owner_that_is_no_name_is_left_out) {
    note_failure("a\"} 1\npodmend_up 0", 100);
    ck_assert_str_eq(workloads.items->labels, "namespace=\"shop\",kind=\"Pod\",workload=\"pod\"");
}

START_TEST(requests_and_releases_are_no_trouble) {
    const Notice notices[] = {
        {.event = EVENT_RESTARTED, .cause = CAUSE_REQUEST},
        {.event = EVENT_RECYCLED, .cause = CAUSE_RELEASING_EXIT},
        {.event = EVENT_CONTAINER_FAILED, .ends_tenancy = true},
        {.event = EVENT_DELETED, .cause = CAUSE_FAILURE, .dry_run = true},
        {.event = EVENT_DELETED, .cause = CAUSE_FAILURE},
    };
    PodRef pod = pod_of("web");

    workloads_count_notice(&workloads, &pod, &notices[_i], USEC_PER_DAY);
    ck_assert_uint_eq(workloads.n, _i == 4);
}

int main(void) {
    TCase *tests = tcase_create("workloads");

    tcase_add_checked_fixture(tests, NULL, stop);
    tcase_add_test(tests, failures_lapse_after_half_an_hour);
    tcase_add_test(tests, series_stay_bounded);
    tcase_add_test(tests, owner_that_is_no_name_is_left_out);
    tcase_add_loop_test(tests, requests_and_releases_are_no_trouble, 0, 5);
    return scratch_run("workloads", tests);
}
