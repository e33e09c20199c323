#include "test/unit/support/scratch.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "agent/base/file.h"

static void write_text(const char *path, const char *text) {
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    ck_assert_msg(fd >= 0 && write(fd, text, strlen(text)) >= 0, "cannot write %s: %s", path, strerror(errno));
}

static void become_root(void) {
    _cleanup_free_ char *users = xasprintf("0 %u 1", geteuid());
    _cleanup_free_ char *groups = xasprintf("0 %u 1", getegid());

    ck_assert_msg(unshare(CLONE_NEWUSER) == 0, "this test needs root or user namespaces: %s", strerror(errno));
    write_text("/proc/self/setgroups", "deny");
    write_text("/proc/self/uid_map", users);
    write_text("/proc/self/gid_map", groups);
}

static void setup(void) {
    if (geteuid() != 0)
        become_root();
    ck_assert_msg(unshare(CLONE_NEWNS) == 0, "cannot make a mount namespace: %s", strerror(errno));
    ck_assert_int_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    ck_assert_int_eq(mount("scratch", "/mnt", "tmpfs", 0, "mode=755,nr_inodes=1m"), 0);
    ck_assert_int_eq(chdir("/mnt"), 0);
}

TCase *scratch_case(void) {
    TCase *tests = tcase_create("scratch");

    tcase_add_checked_fixture(tests, setup, NULL);
    tcase_set_timeout(tests, 120);
    return tests;
}

int scratch_run(const char *name, TCase *tests) {
    Suite *suite = suite_create(name);
    SRunner *runner = srunner_create(suite);

    suite_add_tcase(suite, tests);
    srunner_run_all(runner, CK_ENV);
    int n_failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return n_failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void make_parents(const char *path) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        _cleanup_free_ char *parent = xstrndup(path, (size_t)(slash - path));

        ck_assert_msg(mkdir(parent, 0755) == 0 || errno == EEXIST, "cannot make %s: %s", parent, strerror(errno));
    }
}

void scratch_mkdir(const char *path) {
    _cleanup_free_ char *inside = xasprintf("%s/", path);

    make_parents(inside);
}

void scratch_write(const char *path, const char *text) {
    make_parents(path);
    write_text(path, text);
}

bool scratch_exists(const char *path) {
    struct stat st;

    return lstat(path, &st) == 0;
}
