/* The single files that the kubelet mounts into containers: /etc/hosts and the termination messages. */
#pragma once

#include "basic/base.h"

/* Takes the path of the pod's directory. */
int pod_files_replace(const char *directory, Error *error);
