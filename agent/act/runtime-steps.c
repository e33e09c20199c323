/* The steps that go to the runtime. */
#include <stdio.h>
#include <unistd.h>

#include "agent/act/operation.h"
#include "agent/base/crash.h"
#include "agent/runtime/logs.h"

/* On top of the time that the call is meant to take. containerd never sends SIGKILL for a stop that is cancelled. */
#define CALL_MARGIN_USEC (30 * USEC_PER_SEC)
#define PRUNE_TIMEOUT_USEC (10 * USEC_PER_SEC)

static uint64_t whole_seconds(usec_t span) {
    return (span + USEC_PER_SEC - 1) / USEC_PER_SEC;
}

static void on_reply(void *userdata, const CriReply *reply) {
    Operation *operation = userdata;

    if (reply->unsent)
        operation_finish(operation, STEP_DROPPED, reply->message);
    else if (reply->error < 0 && reply->error != -ENOENT)
        operation_finish(operation, STEP_FAILED, reply->message);
    else if (reply->status.exit_code != 0) {
        _cleanup_free_ char *message = xasprintf("it exited with code %" PRIi32, reply->status.exit_code);
        operation_finish(operation, STEP_FAILED, message);
    } else
        operation_finish(operation, operation->failure ? STEP_FAILED : STEP_DONE, operation->failure);
}

static CriRequest request(Operation *operation) {
    return (CriRequest){operation->executor->runtime, &operation->cri, operation->step.timeout_usec + CALL_MARGIN_USEC,
                        on_reply, operation};
}

void step_exec_hook(Operation *operation, const Hook *hook) {
    cri_exec(request(operation), operation->step.id, hook->command.items, hook->command.n,
             whole_seconds(operation->step.timeout_usec));
}

void step_stop(Operation *operation) {
    cri_stop_container(request(operation), operation->step.id, whole_seconds(operation->step.timeout_usec));
    crash_point_soon("during-stop");
}

static int child_prune(void *argument) {
    const Operation *operation = argument;
    Subject subject = operation_subject(operation);
    Error error;

    if (logs_prune(&subject.pod->ref, runtime_view_find(subject.view, operation->step.id), LOG_LINKS_DIR, &error) >= 0)
        return EXIT_SUCCESS;
    (void)dprintf(STDOUT_FILENO, "%s", error.message);
    return EXIT_FAILURE;
}

/* Logs that cannot be pruned are reported, but do not keep the container down. */
static void on_pruned(void *userdata, int status, const char *output) {
    Operation *operation = userdata;

    if (status != 0)
        operation->failure =
            xasprintf("old logs are piling up (%s); their directory must be in the ReadWritePaths= of podmend.service",
                      status < 0 ? strerror(-status) : output);
    cri_remove_container(request(operation), operation->step.id);
}

void step_remove(Operation *operation) {
    int r = child_start(&operation->child, &(ChildJob){
                                               .run = child_prune,
                                               .argument = operation,
                                               .output_max = sizeof(Error),
                                               .timeout_usec = PRUNE_TIMEOUT_USEC,
                                               .done = on_pruned,
                                               .userdata = operation,
                                           });
    if (r < 0)
        on_pruned(operation, r, NULL);
}

void step_stop_sandbox(Operation *operation) {
    cri_stop_sandbox(request(operation), operation->step.id);
}
