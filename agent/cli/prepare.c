/* podmend prepare: runs before the daemon, outside its sandbox. */
#include <sysexits.h>

#include "agent/base/file.h"
#include "agent/cli/client.h"
#include "agent/cli/verbs.h"
#include "agent/config/discover.h"
#include "agent/config/sandbox.h"
#include "agent/store/last-config.h"

int verb_prepare(int argc, char **argv) {
    _cleanup_(config_freep) Config *config = NULL;
    Error error;

    if (!client_parse_arguments(argc, argv, NULL, NULL))
        return EX_USAGE;

    /* The daemon is about to report a bad configuration. */
    config = config_load_or_fall_back(NULL, STATE_DIR);
    discover_kubelet(config);
    return sandbox_prepare(config, &error) < 0 ? client_fail(&error, EXIT_FAILURE) : EXIT_SUCCESS;
}
