/* "volume" is the tenant's, and "host" is what it must not get podmend to touch. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "agent/base/file.h"
#include "agent/wipe/tree.h"
#include "test/unit/support/scratch.h"

#define N_SWAPPED 16

static int volume_fd;
static Error error;

static void setup(void) {
    scratch_write("host/file", "precious");
    scratch_write("host/sub/file", "precious");
    scratch_mkdir("volume");
    volume_fd = open("volume", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void assert_host_intact(void) {
    ck_assert(scratch_exists("host/file"));
    ck_assert(scratch_exists("host/sub/file"));
}

static void assert_emptied(void) {
    ck_assert_msg(tree_empty(volume_fd, &error) == 0, "%s", error.message);
    ck_assert_int_eq(rmdir("volume"), 0);
    assert_host_intact();
}

START_TEST(odd_names_modes_and_types) {
    char longest[sizeof("volume/") + NAME_MAX] = "volume/";

    memset(longest + strlen(longest), 'x', NAME_MAX);
    scratch_mkdir(longest);
    scratch_write("volume/.../\n\xff\x1b[2J/-rf/ ", "");
    scratch_write("volume/locked/in/file", "");
    ck_assert_int_eq(chmod("volume/locked/in", 0) | chmod("volume/locked", 01000), 0);
    ck_assert_int_eq(mkfifo("volume/fifo", 0) | mknod("volume/.../socket", S_IFSOCK, 0), 0);
    ck_assert_int_eq(symlink("/mnt/host", "volume/absolute") | symlink("../../host", "volume/.../relative"), 0);
    ck_assert_int_eq(symlink("loop", "volume/loop") | link("host/file", "volume/hard"), 0);
    assert_emptied();
}

START_TEST(the_queues_names_are_taken) {
    for (int i = 0; i < 60; i += 4) {
        _cleanup_free_ char *file = xasprintf("volume/.wipe-%i", i);
        _cleanup_free_ char *deep = xasprintf("volume/.wipe-%i/a/b/c", i + 1);
        _cleanup_free_ char *empty = xasprintf("volume/.wipe-%i", i + 2);
        _cleanup_free_ char *name = xasprintf("volume/.wipe-%i", i + 3);

        scratch_write(file, "");
        scratch_write(deep, "");
        scratch_mkdir(empty);
        ck_assert_int_eq(symlink("/mnt/host", name), 0);
    }
    assert_emptied();
}

START_TEST(very_deep_with_few_descriptors) {
    /* Each level is put on top, since the kernel is slow to work at the bottom of such a tree. */
    scratch_write("volume/d/file", "");
    for (int depth = 0; depth < 50000; depth++)
        if (mkdir("volume/top", 0700) < 0 || rename("volume/d", "volume/top/d") < 0 ||
            rename("volume/top", "volume/d") < 0)
            ck_abort_msg("at depth %i: %s", depth, strerror(errno));

    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}), 0);
    assert_emptied();
}

START_TEST(very_wide) {
    char path[64];

    scratch_mkdir("volume/wide");
    for (int i = 0; i < 40000; i++) {
        int length = snprintf(path, sizeof(path) - 2, i % 2 ? "volume/%i" : "volume/wide/%i", i);
        int r = mkdir(path, 0700);

        memcpy(path + length, "/f", 3);
        if (r < 0 || mknod(path, S_IFREG, 0) < 0)
            ck_abort_msg("%s: %s", path, strerror(errno));
    }
    assert_emptied();
}

static const char *const mount_points[] = {"volume/mount", "volume/a/mount", "volume/a/b/c/mount"};

/* A bind mount has the device number of the volume itself. */
START_TEST(a_mount_is_a_doubt) {
    scratch_mkdir(mount_points[_i]);
    ck_assert_int_eq(mount("host", mount_points[_i], NULL, MS_BIND, NULL), 0);

    ck_assert_int_lt(tree_empty(volume_fd, &error), 0);
    ck_assert_str_eq(error.message, "something is mounted on \"mount\"");
    assert_host_intact();
}

START_TEST(names_in_errors_are_escaped) {
    scratch_write("volume/\x1b[2J\n", "");
    ck_assert_int_eq(mount("host/file", "volume/\x1b[2J\n", NULL, MS_BIND, NULL), 0);

    ck_assert_int_lt(tree_empty(volume_fd, &error), 0);
    ck_assert_ptr_nonnull(strstr(error.message, "mounted"));
    ck_assert_ptr_null(strpbrk(error.message, "\x1b\n"));
}

/* Exchanges folders with links to the host, in the root and one level down, until it is killed. */
static void swap_for_ever(void) {
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (unsigned i = 0;; i = (i + 1) % (2 * N_SWAPPED)) {
        _cleanup_free_ char *spare = xasprintf("spare/%u", i);
        _cleanup_free_ char *target = xasprintf(i % 2 ? "volume/%u" : "volume/0/%u", i / 2);

        (void)renameat2(AT_FDCWD, spare, AT_FDCWD, target, RENAME_EXCHANGE);
    }
}

static void plant_folders_and_links(void) {
    for (unsigned i = 0; i < 2 * N_SWAPPED; i++) {
        _cleanup_free_ char *spare = xasprintf("spare/%u", i);
        _cleanup_free_ char *file = xasprintf(i % 2 ? "volume/%u/sub/file" : "volume/0/%u/sub/file", i / 2);

        scratch_write(file, "");
        ck_assert_int_eq(symlink("/mnt/host", spare), 0);
    }
}

START_TEST(links_are_swapped_in_meanwhile) {
    scratch_mkdir("spare");
    _cleanup_close_ int spare_fd = open("spare", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    for (int round = 0; round < 200; round++) {
        plant_folders_and_links();
        pid_t tenant = fork();
        if (tenant == 0)
            swap_for_ever();
        ck_assert_int_gt(tenant, 0);

        /* It may give up on a tree that keeps changing. */
        (void)usleep(500);
        (void)tree_empty(volume_fd, &error);
        ck_assert_int_eq(kill(tenant, SIGKILL), 0);
        ck_assert_int_eq(waitpid(tenant, NULL, 0), tenant);

        assert_host_intact();
        ck_assert_int_eq(tree_empty(spare_fd, &error) | tree_empty(volume_fd, &error), 0);
    }
    assert_emptied();
}

START_TEST(the_root_is_reset) {
    /* Version 2, then read, write and search for the owner, the group and others. */
    static const uint32_t acl[] = {2, 0x70001, ~0U, 0x70004, ~0U, 0x70020, ~0U};
    struct stat st;

    ck_assert_int_eq(fsetxattr(volume_fd, "system.posix_acl_default", acl, sizeof(acl), 0), 0);
    ck_assert_int_eq(fchmod(volume_fd, 04123) | futimens(volume_fd, (struct timespec[]){{42, 0}, {42, 0}}), 0);

    ck_assert_msg(tree_reset_root(volume_fd, 0, 03777, &error) == 0, "%s", error.message);
    ck_assert_int_eq(fstat(volume_fd, &st), 0);
    ck_assert_uint_eq(st.st_mode & ALLPERMS, 03777);
    ck_assert(st.st_mtime > 42 && st.st_atime > 42);
    ck_assert_int_lt(fgetxattr(volume_fd, "system.posix_acl_default", NULL, 0), 0);
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_checked_fixture(tests, setup, NULL);
    tcase_add_test(tests, odd_names_modes_and_types);
    tcase_add_test(tests, the_queues_names_are_taken);
    tcase_add_test(tests, very_deep_with_few_descriptors);
    tcase_add_test(tests, very_wide);
    tcase_add_loop_test(tests, a_mount_is_a_doubt, 0, ELEMENTSOF(mount_points));
    tcase_add_test(tests, names_in_errors_are_escaped);
    tcase_add_test(tests, links_are_swapped_in_meanwhile);
    tcase_add_test(tests, the_root_is_reset);
    return scratch_run("wipe", tests);
}
