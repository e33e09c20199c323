/* The steps that freeze and thaw. */
#include <stdio.h>
#include <unistd.h>

#include "agent/act/operation.h"
#include "agent/config/discover.h"
#include "agent/wipe/wipe.h"

#define WIPE_TIMEOUT_USEC (2 * USEC_PER_MINUTE)

static int child_wipe(void *argument) {
    Subject subject = operation_subject(argument);
    Error error;

    if (wipe_pod(discover_kubelet_root(subject.config), subject.pod, subject.policy, subject.view, &error) >= 0)
        return EXIT_SUCCESS;
    (void)dprintf(STDOUT_FILENO, "%s", error.message);
    return EXIT_FAILURE;
}

static void on_wiped(void *userdata, int status, const char *output) {
    Operation *operation = userdata;

    if (status == 0) {
        string_set(&operation->frozen_uid, NULL);
        operation_finish(operation, STEP_DONE, NULL);
        return;
    }
    operation_finish(operation, STEP_FAILED,
                     status == -ETIMEDOUT ? "the wipe took too long" : string_or(output, "the wipe was cut short"));
}

void step_wipe(Operation *operation) {
    operation->frozen_uid = xstrdup(operation_subject(operation).pod->ref.runtime_uid);

    int r = child_start(&operation->child, &(ChildJob){
                                               .run = child_wipe,
                                               .argument = operation,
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
    int r = wipe_thaw(operation_subject(operation).pod->ref.runtime_uid, &error);

    operation_finish(operation, r < 0 ? STEP_FAILED : STEP_DONE, error.message);
}
