/* Why a run has run out of memory. */
#pragma once

#include "policy/model/diagnosis.h"
#include "policy/model/vitals.h"

/* age_usec is the run's at the kill. is_unready says that it has a probe for its start, and had never passed it. */
Diagnosis diagnose_oom(const OomVitals *oom, usec_t age_usec, bool is_unready);
