/* Kubernetes' rules for names. What passes them is safe in a path and in a URL. */
#pragma once

#include "basic/base.h"

bool object_name_is_valid(const char *name);
bool object_uid_is_valid(const char *uid);
/* The name of a container or a volume. */
bool dns_label_is_valid(const char *name);
