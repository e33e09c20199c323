/* Finding the cgroups of pods and containers, on v1 and v2 and under either cgroup driver. */
#pragma once

#include "basic/strv.h"

#define CONTAINER_ID_LENGTH 64
#define CGROUP_TREE_MAX 4096

/* The ID of the container that a cgroup with this name holds; false for any other cgroup. */
bool cgroup_name_to_id(const char *name, char id[static CONTAINER_ID_LENGTH + 1]);

bool cgroup_is_v2(void);
/* Where the hierarchies with these controllers are mounted. */
const char *cgroup_memory_root(void);
const char *cgroup_freezer_root(void);

/* The path of a pod's cgroup in a hierarchy, or NULL. The caller frees it, as it does the next one's. */
char *cgroup_find_pod(const char *root, const char *runtime_uid);
char *cgroup_find_container(const char *pod_path, const char *id);
/* The same cgroup in that controller's hierarchy, and the one above an absolute path. The caller frees both. */
char *cgroup_path_for(const char *controller, const char *memory_path);
char *cgroup_parent(const char *path);

/* The names of the cgroups right below one. */
int cgroup_children(const char *path, Strv *ret);
/* The paths of a cgroup and of all below it, parents first. It may be gone. */
int cgroup_list_tree(const char *path, Strv *ret);
/* The number after the key in an attribute made of "KEY NUMBER" lines or, for a NULL key, its one number. */
int cgroup_read_number(const char *path, const char *attribute, const char *key, uint64_t *ret);
int cgroup_parse_number(const char *text, const char *key, uint64_t *ret);
/* The processor time that the cgroup at this path in the memory hierarchy has used. */
int cgroup_read_cpu_time(const char *memory_path, usec_t *ret);
/* The start of an attribute, as a string. */
int cgroup_read(const char *path, const char *attribute, char *buffer, size_t size);
/* For a cgroup that is read again and again, since half the cost of a read is the walk along its path. */
int cgroup_open(const char *path);
int cgroup_read_at(int cgroup_fd, const char *attribute, char *buffer, size_t size);
int cgroup_write(const char *path, const char *attribute, const char *value);
