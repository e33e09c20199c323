/* Holding a pod's processes still, and ending them before they run again. Paths are in cgroup_freezer_root(). */
#pragma once

#include "basic/base.h"

/* Does not wait. */
int freezer_request(const char *path, bool frozen);
/* Returns once every process has stopped. After a failure, too, the cgroup must be thawed. */
int freezer_freeze(const char *path, Error *error);
/* Fails if someone has thawed the cgroup. */
int freezer_check(const char *path, Error *error);
bool freezer_is_requested(const char *path);
int freezer_thaw(const char *path, Error *error);
/* SIGKILL for all processes in those children of the frozen cgroup that are containers. The runtime's own helpers,
 * such as conmon, live on to report the exits. */
int freezer_kill_containers(const char *path, Error *error);
