/* Why a run has run out of memory. */
#pragma once

#include "policy/model/diagnosis.h"
#include "policy/model/vitals.h"

/* What a run's startup or readiness probe has shown. */
typedef enum StartState {
    START_UNKNOWN, /* it has neither */
    START_PENDING,
    START_DONE,
} StartState;

/* age_usec is the run's at the kill. */
Diagnosis diagnose_oom(const OomVitals *oom, usec_t age_usec, StartState start);
