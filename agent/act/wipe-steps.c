/* The steps that freeze and thaw. */
#include <stdio.h>
#include <unistd.h>

#include "agent/act/operation.h"
#include "agent/config/discover.h"
#include "agent/wipe/wipe.h"

#define WIPE_TIMEOUT_USEC (2 * USEC_PER_MINUTE)

static int child_wipe(void *argument) {
    const Entry *entry = argument;
    Error error;

    if (wipe_pod(discover_kubelet_root(entry->manager->config), entry->pod, &entry->policy, entry_view(entry),
                 &error) >= 0)
        return EXIT_SUCCESS;
    (void)dprintf(STDOUT_FILENO, "%s", error.message);
    return EXIT_FAILURE;
}

static void on_wiped(void *userdata, int status, const char *output) {
    Operation *operation = userdata;
    Error error;

    if (status == 0) {
        operation_finish(operation, STEP_DONE, NULL);
        return;
    }
    /* A child that was killed has not thawed the pod. */
    (void)wipe_thaw(operation->entry->ref.runtime_uid, &error);
    operation_finish(operation, STEP_FAILED,
                     status == -ETIMEDOUT ? "the wipe took too long" : string_or(output, "the wipe was cut short"));
}

void step_wipe(Operation *operation) {
    int r = child_start(&operation->child, &(ChildJob){
                                               .run = child_wipe,
                                               .argument = operation->entry,
                                               .output_max = sizeof(Error),
                                               .timeout_usec = WIPE_TIMEOUT_USEC,
                                               .done = on_wiped,
                                               .userdata = operation,
                                           });
    if (r < 0)
        operation_finish(operation, STEP_FAILED, "no process could be started for the wipe");
}

void step_thaw(Operation *operation) {
    Error error = {""};
    int r = wipe_thaw(operation->entry->ref.runtime_uid, &error);

    operation_finish(operation, r < 0 ? STEP_FAILED : STEP_DONE, error.message);
}
