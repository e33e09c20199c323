/* How far the pod has come. None of these has an effect. */
#pragma once

#include "policy/pass/pass.h"

/* The kubelet does not back off after a first crash, so it is left this long to act. */
#define FIRST_CRASH_USEC (3 * USEC_PER_SEC)

const LastRun *container_last_run(const Pass *pass, const Container *container);
/* An exit must show in the pod's status before its record is removed, which would hide it. */
bool status_shows_last_exit(const Pass *pass, const Container *container);
bool pod_is_finished(const Pass *pass);
bool pod_is_ending(const Pass *pass);
bool pod_containers_ready(const Pass *pass);
/* The container whose image is being pulled or cannot be, or NULL. */
const Container *pod_waiting_for_image(const Pass *pass);
/* The same, unless IgnoreBlocks= says that it does not matter. */
bool image_blocks_deletion(const Pass *pass);
/* The kubelet writes no status while it waits for a pull or a postStart hook. */
bool kubelet_is_busy_starting(const Pass *pass);
char *pod_describe_wait(const Pass *pass);
/* When the back-off of automatic restarts allows the next one. */
usec_t restart_spacing_ends(const Pass *pass);
void restart_spacing_count(RestartSpacing *spacing, usec_t began_usec);
