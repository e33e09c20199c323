/* The steps that touch the node's own files and cgroups. Those that may block do so in a child. */
#include <stdio.h>
#include <unistd.h>

#include "agent/act/operation.h"
#include "agent/config/discover.h"
#include "agent/runtime/activity.h"
#include "agent/wipe/devices.h"
#include "agent/wipe/wipe.h"

#define WIPE_TIMEOUT_USEC (2 * USEC_PER_MINUTE)
#define CHECK_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define EXIT_REFUSED 2

static int child_status(int r, int refusal, const Error *error) {
    if (r >= 0)
        return EXIT_SUCCESS;
    (void)dprintf(STDOUT_FILENO, "%s", error->message);
    return r == refusal ? EXIT_REFUSED : EXIT_FAILURE;
}

static int child_wipe(void *argument) {
    Subject subject = operation_subject(argument);
    Error error;
    int r = wipe_pod(discover_kubelet_root(subject.config), subject.pod, subject.policy, subject.view, &error);

    return child_status(r, -EAGAIN, &error);
}

static int child_check_devices(void *argument) {
    Subject subject = operation_subject(argument);
    Error error;

    return child_status(devices_check(subject.pod, subject.policy, subject.view, &error), -EPERM, &error);
}

static int child_check_standstill(void *argument) {
    Subject subject = operation_subject(argument);
    Error error;

    return child_status(activity_check(discover_kubelet_root(subject.config), subject.pod, subject.view, &error),
                        -EBUSY, &error);
}

static const char *subject_of(const Operation *operation) {
    if (operation->step.kind == STEP_CHECK_STANDSTILL)
        return "the look at its volumes";
    return operation->step.kind == STEP_WIPE ? "the wipe" : "the check of its devices";
}

static void on_child_done(void *userdata, int status, const char *output) {
    Operation *operation = userdata;
    _cleanup_free_ char *message = isempty(output) ? xasprintf("%s %s", subject_of(operation),
                                                               status == -ETIMEDOUT ? "took too long" : "was cut short")
                                                   : xstrdup(output);

    if (status == EXIT_SUCCESS || status == EXIT_REFUSED)
        string_set(&operation->frozen_uid, NULL);
    if (status == EXIT_SUCCESS)
        operation_finish(operation, STEP_DONE, NULL);
    else
        operation_finish(operation, status == EXIT_REFUSED ? STEP_REFUSED : STEP_FAILED, message);
}

static void start_child(Operation *operation, int (*run)(void *argument), usec_t timeout_usec) {
    int r = child_start(&operation->child, &(ChildJob){
                                               .run = run,
                                               .argument = operation,
                                               .output_max = sizeof(Error),
                                               .timeout_usec = timeout_usec,
                                               .done = on_child_done,
                                               .userdata = operation,
                                           });
    if (r < 0) {
        _cleanup_free_ char *message = xasprintf("no process could be started for %s", subject_of(operation));

        operation_finish(operation, STEP_FAILED, message);
    }
}

void step_wipe(Operation *operation) {
    operation->frozen_uid = xstrdup(operation_subject(operation).pod->ref.runtime_uid);
    start_child(operation, child_wipe, WIPE_TIMEOUT_USEC);
}

void step_check_devices(Operation *operation) {
    start_child(operation, child_check_devices, CHECK_TIMEOUT_USEC);
}

void step_check_standstill(Operation *operation) {
    start_child(operation, child_check_standstill, CHECK_TIMEOUT_USEC);
}

void step_thaw(Operation *operation) {
    Error error = {""};
    int r = wipe_thaw(operation_subject(operation).pod->ref.runtime_uid, &error);

    operation_finish(operation, r < 0 ? STEP_FAILED : STEP_DONE, error.message);
}
