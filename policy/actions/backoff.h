/* Getting the kubelet to start a container at once. */
#pragma once

#include "policy/pass/pass.h"

void backoff_remove_record(Pass *pass, const Instance *instance);
void backoff_nudge_kubelet(Pass *pass, Nudges *nudges);
