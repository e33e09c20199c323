/* How far the pod has come. None of these has an effect. */
#pragma once

#include "policy/pass/pass.h"

const LastRun *container_last_run(const Pass *pass, const Container *container);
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
