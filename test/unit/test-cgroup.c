#include <check.h>
#include <unistd.h>

#include "agent/base/cgroup.h"
#include "test/unit/support/scratch.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "11111111-2222-3333-4444-555555555555"
#define UID_IN_SLICE "11111111_2222_3333_4444_555555555555"

static const char *const containers[] = {
    ID,
    "cri-containerd-" ID ".scope",
    "crio-" ID,
    "crio-" ID ".scope",
    "docker-" ID ".scope",
    "kubepods-pod" UID_IN_SLICE ".slice:cri-containerd:" ID,
};

START_TEST(name_of_a_container) {
    char id[CONTAINER_ID_LENGTH + 1];

    ck_assert(cgroup_name_to_id(containers[_i], id));
    ck_assert_str_eq(id, ID);
}

static const char *const others[] = {
    "",
    "container",
    "crio-",
    ":",
    "crio-conmon-" ID ".scope",
    "crio-conmon-" ID,
    ID "0",
    &ID[1],
    "x" ID,
    ID ".slice",
    ID ".scope.scope",
    ID ":",
    "crio-crio-" ID,
    "kubepods-besteffort-pod" UID_IN_SLICE ".slice",
};

START_TEST(name_of_something_else) {
    char id[CONTAINER_ID_LENGTH + 1];

    ck_assert(!cgroup_name_to_id(others[_i], id));
}

static const char *const layouts[] = {
    "/kubepods/pod" UID,
    "/kubepods/burstable/pod" UID,
    "/custom/root/kubepods/besteffort/pod" UID,
    "/kubepods.slice/kubepods-pod" UID_IN_SLICE ".slice",
    "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" UID_IN_SLICE ".slice",
    "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice/"
    "kubelet-kubepods-besteffort-pod" UID_IN_SLICE ".slice",
};

START_TEST(pod_and_container_are_found) {
    _cleanup_free_ char *expected = xasprintf("/mnt/shared%s", layouts[_i]);
    _cleanup_free_ char *scope = xasprintf("%s/crio-" ID ".scope", expected);
    _cleanup_free_ char *conmon = xasprintf("%s/crio-conmon-" ID ".scope", expected);

    scratch_mkdir("shared/kubepods/burstable/podother");
    scratch_mkdir(scope);
    scratch_mkdir(conmon);
    ck_assert_int_eq(symlink("shared", "freezer"), 0);

    _cleanup_free_ char *pod = cgroup_find_pod("/mnt/freezer", UID);
    ck_assert_pstr_eq(pod, expected);
    _cleanup_free_ char *container = cgroup_find_container(pod, ID);
    ck_assert_pstr_eq(container, scope);
    ck_assert_ptr_null(cgroup_find_container(pod, "other"));
}

START_TEST(look_alikes_are_not_the_pod) {
    scratch_mkdir("kubepods/podother/" ID "/kubepods/pod" UID);
    scratch_mkdir("system.slice/docker-" ID ".scope/kubepods/pod" UID);
    scratch_mkdir("system.slice/pod" UID);

    ck_assert_ptr_null(cgroup_find_pod("/mnt", UID));
    ck_assert_ptr_null(cgroup_find_pod("/mnt", "other/.."));
    ck_assert_ptr_null(cgroup_find_pod("/mnt", ""));
    ck_assert_ptr_null(cgroup_find_pod("/mnt/missing", UID));
}

START_TEST(numbers_are_read_by_whole_key) {
    uint64_t n = 0;

    scratch_write("keyed", "oom_kill_disable 7\nbad x\noom_kill 12\n");
    scratch_write("single", "1\n");

    ck_assert_int_eq(cgroup_read_number(".", "keyed", "oom_kill", &n), 0);
    ck_assert_uint_eq(n, 12);
    ck_assert_int_eq(cgroup_read_number(".", "single", NULL, &n), 0);
    ck_assert_uint_eq(n, 1);
    ck_assert_int_eq(cgroup_read_number(".", "keyed", "oom", &n), -ENODATA);
    ck_assert_int_eq(cgroup_read_number(".", "keyed", "bad", &n), -EBADMSG);
    ck_assert_int_eq(cgroup_read_number(".", "missing", NULL, &n), -ENOENT);
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_loop_test(tests, name_of_a_container, 0, ELEMENTSOF(containers));
    tcase_add_loop_test(tests, name_of_something_else, 0, ELEMENTSOF(others));
    tcase_add_loop_test(tests, pod_and_container_are_found, 0, ELEMENTSOF(layouts));
    tcase_add_test(tests, look_alikes_are_not_the_pod);
    tcase_add_test(tests, numbers_are_read_by_whole_key);
    return scratch_run("cgroup", tests);
}
