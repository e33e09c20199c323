/* podmend thaw: runs whenever the daemon has stopped, so that no pod is left frozen however that came about. */
#include <sysexits.h>

#include "agent/base/file.h"
#include "agent/cli/client.h"
#include "agent/cli/verbs.h"
#include "agent/store/ledger.h"
#include "agent/store/rescue.h"
#include "agent/wipe/start-hold.h"
#include "agent/wipe/wipe.h"

static void thaw_if_interrupted(void *status, const PodRef *ref, const History *history) {
    Error error;
    int r = 0;

    if (recycle_may_be_frozen(&history->recycle))
        r = wipe_thaw(ref->runtime_uid, &error);
    else if (history->member.group || history->member.former_group)
        r = start_hold_end(ref->runtime_uid, &error);
    if (r < 0)
        *(int *)status = client_fail(&error, EXIT_FAILURE);
}

int verb_thaw(int argc, char **argv) {
    int status = EXIT_SUCCESS;
    Error error;

    if (!client_parse_arguments(argc, argv, NULL, NULL))
        return EX_USAGE;

    /* systemd has made the state folder for this command. Moving a rescue back now leaves none for a later start that
     * is meant to be fresh. After a failure the daemon tries again, and reports it. */
    (void)rescue_restore(RESCUE_DIR, STATE_DIR, &error);

    if (ledger_visit(STATE_DIR, thaw_if_interrupted, &status, &error) < 0)
        return client_fail(&error, EXIT_FAILURE);
    return status;
}
