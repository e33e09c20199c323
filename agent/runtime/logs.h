/* The log files of containers. The kubelet removes a run's log only when it removes the run's record itself. */
#pragma once

#include "policy/model/pod.h"

#define LOG_LINKS_DIR "/var/log/containers"

/* The directory of the run's log, if that is laid out as the kubelet lays it out, for this very pod and container; else
 * NULL. The caller frees it. */
char *logs_directory(const PodRef *pod, const Instance *instance);
/* Returns a descriptor. The operator may have linked the directory of all pods elsewhere, but no link below it is
 * followed, since a container may be able to write there. */
int logs_open_directory(const char *directory);
/* May block. Removes the logs of the runs before this one, and their links in links_dir. The newest log always stays,
 * since the kubelet takes restartCount from its name. */
int logs_prune(const PodRef *pod, const Instance *instance, const char *links_dir, Error *error);
