#include "policy/observe.h"

#include "policy/actions/eviction.h"
#include "policy/actions/recycle.h"
#include "policy/actions/restart.h"
#include "policy/actions/save-logs.h"
#include "policy/observe/diagnoses.h"
#include "policy/observe/drift.h"
#include "policy/observe/failed-create.h"
#include "policy/observe/foreign-gate.h"
#include "policy/observe/health.h"
#include "policy/observe/oom.h"
#include "policy/observe/runs.h"
#include "policy/observe/spec-changes.h"
#include "policy/observe/verdict-reports.h"
#include "policy/observe/verdicts.h"
#include "policy/triggers/membership.h"
#include "policy/triggers/memory.h"
#include "policy/triggers/pending-restarts.h"
#include "policy/triggers/release.h"
#include "policy/triggers/requests.h"

void policy_observe(Pass *pass) {
    runs_observe(pass);
    spec_changes_observe(pass);
    failed_creates_observe(pass);
    diagnoses_observe(pass);
    verdicts_observe(pass);
    memory_observe(pass);
    pending_restarts_observe(pass);
    membership_observe(pass);
    verdicts_report(pass);
    ooms_observe(pass);
    release_observe(pass);
    requests_observe(pass);
    save_logs_observe(pass);
    eviction_observe(pass);

    restart_advance(pass);
    recycle_advance(pass);
    health_observe(pass);
    foreign_gate_observe(pass);
    drift_observe(pass);
    pending_restarts_expire(pass); /* the pod may have become healthy just now */
}
