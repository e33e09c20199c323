/* Tests that each get a folder of their own, /mnt, which is also their working directory. */
#pragma once

#include <check.h>

#include "basic/base.h"

/* The folder is a tmpfs in a mount namespace of the test's own, so it goes with the test's process, and the test may
 * mount more. Without root that takes a user namespace. */
TCase *scratch_case(void);
/* Gives the program's exit status. */
int scratch_run(const char *name, TCase *tests);

/* Both make the folders that lead there. */
void scratch_mkdir(const char *path);
void scratch_write(const char *path, const char *text);
bool scratch_exists(const char *path);
