/* The kubelet's files: where the configuration says, else in the first of the usual places that exists, else in the
 * most usual one. The results are borrowed from the configuration or static. */
#pragma once

#include "agent/config/config.h"

const char *discover_kubeconfig(const Config *config);
const char *discover_runtime_endpoint(const Config *config);
const char *discover_kubelet_root(const Config *config);
