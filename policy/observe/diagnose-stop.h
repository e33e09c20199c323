/* Who has stopped a run through the runtime, and why. */
#pragma once

#include "policy/pass/pass.h"

/* Holds only if the kubelet goes on with the pod, and its spec gives no reason for the stop. */
Diagnosis diagnose_stop(const Container *container, Shown shown, const Death *death, const RunVitals *vitals);
