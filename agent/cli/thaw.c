/* podmend thaw: runs whenever the daemon has stopped, so that no pod is left frozen however that came about. */
#include <sysexits.h>

#include "agent/base/file.h"
#include "agent/cli/client.h"
#include "agent/cli/verbs.h"
#include "agent/store/ledger.h"
#include "agent/store/rescue.h"
#include "agent/wipe/wipe.h"

#define PODS_DIR STATE_DIR "/" LEDGER_PODS_DIR

static int thaw_if_interrupted(const char *name, Error *error) {
    _cleanup_free_ char *path = xasprintf(PODS_DIR "/%s", name);
    _cleanup_(history_done) History history = {0};
    _cleanup_(pod_ref_done) PodRef ref = {0};
    _cleanup_json_ cJSON *json = NULL;

    /* Files that cannot be read are the daemon's to report. */
    if (record_read(path, &json, error) < 0 || ledger_decode_pod(json, &ref, &history, error) < 0)
        return 0;
    return recycle_may_be_frozen(&history.recycle) ? wipe_thaw(ref.runtime_uid, error) : 0;
}

int verb_thaw(int argc, char **argv) {
    _cleanup_(strv_done) Strv names = {0};
    int status = EXIT_SUCCESS;
    Error error;

    if (!client_parse_arguments(argc, argv, NULL, NULL))
        return EX_USAGE;

    /* systemd has made the state folder for this command. Moving a rescue back now leaves none for a later start that
     * is meant to be fresh. After a failure the daemon tries again, and reports it. */
    (void)rescue_restore(RESCUE_DIR, STATE_DIR, &error);

    int r = directory_list(PODS_DIR, &names, &error);
    if (r < 0 && r != -ENOENT)
        return client_fail(&error, EXIT_FAILURE);
    FOREACH(name, names.items, names.n)
        if (thaw_if_interrupted(*name, &error) < 0)
            status = client_fail(&error, EXIT_FAILURE);
    return status;
}
