/* One pod in the daemon: it connects the pod's driver to the sources, the store, the executor and the reports. */
#pragma once

#include <sys/queue.h>

#include "agent/act/executor.h"
#include "agent/act/status.h"
#include "agent/base/json.h"
#include "agent/base/loop.h"
#include "agent/daemon/examiner.h"
#include "agent/driver/driver.h"
#include "agent/kernel/gauges.h"
#include "agent/kernel/kernel.h"
#include "agent/kernel/sampler.h"
#include "policy/hold/hold.h"

typedef struct Manager Manager;
typedef struct RuntimePod RuntimePod;

/* Kills that are counted but not yet in the journal. */
typedef struct OomReport {
    char *container;
    OomKill kill;
    bool is_of_exec; /* and so nothing that the policy hears of */
} OomReport;

typedef struct Confirm {
    ApiCall *call;
    uint64_t n_misses;
} Confirm;

typedef struct Entry {
    Manager *manager;
    char *key;
    LIST_ENTRY(Entry) link;

    PodDriver driver;
    RuntimePod *runtime;
    PodGauge *gauge;
    Examiner *examiner;
    AdmissionForecast forecast; /* if the kubelet restarted now */
    bool listed;

    Timer timer, send_by_timer;
    Confirm confirm;
    Executor executor;
    StatusWriter *status_writer;
    Labels log_quotes;   /* by run: the saved lines that go into the Event of the next action */
    uint64_t debug_hash; /* of the last debug entry */

    bool stored;
    uint64_t stored_hash, ticket;
    LIST_ENTRY(Entry) unrecorded_link; /* while ticket is not 0 */

    OomReport *oom_reports;
    size_t n_oom_reports;
    usec_t oom_report_usec;
} Entry;

extern const DriverHandlers entry_handlers;

Entry *entry_ensure(Manager *manager, const char *namespace, const char *name, const char *runtime_uid);
void entry_free(Entry *entry);
/* Takes the pod; NULL says that it is gone. */
void entry_set_pod(Entry *entry, Pod *pod);
/* Takes the pod from a reply of the API server, unless a newer one is known. Returns whether it was this pod. */
bool entry_take_reply(Entry *entry, const cJSON *json);
void entry_resolve_policy(Entry *entry);
void entry_note_oom(Entry *entry, const char *name, const OomKill *sighted);

/* Has the entry reconciled soon. */
void entry_wake(Entry *entry);
/* Nothing that is queued for the pod is sent before the policy has been asked again. */
void entry_recall_steps(Entry *entry);
const RuntimeView *entry_view(const Entry *entry);
/* Queues the history for the disk if it has changed. */
void entry_save(Entry *entry);
/* The store has ended a batch. */
void entries_recorded(Manager *manager);
