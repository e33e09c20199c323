/* A pod's exits, kept as facts. Verdicts, counts and limits are derived from them on each look, so that later news
 * corrects an earlier reading. The ring owns its strings. */
#pragma once

#include "policy/config/policy.h"
#include "policy/model/cause.h"
#include "policy/model/diagnosis.h"

#define EXITS_MAX (FAILURE_LIMIT_MAX + 28)

/* What explains an exit, other than a failure. */
typedef enum Stop {
    STOP_NONE,
    STOP_COMPLETED, /* it succeeded, or it is a sidecar whose main containers have finished */
    STOP_PODMEND,
    STOP_DELETION,
    STOP_UNWATCHED, /* it ended, or its spec was edited, before podmend knew the pod */
    STOP_REBOOT,
    STOP_RUNTIME,  /* a start that a restart of the runtime or the kubelet cut short */
    STOP_SANDBOX,  /* the loss of the sandbox has a record of its own */
    STOP_RELEASED, /* it was a failure, in a tenancy that has ended */
    STOP_IGNORED,  /* it would be a failure, but for a rule */
    /* The kubelet's own reasons, which are reported. */
    STOP_POD_ENDED,
    STOP_IMAGE_CHANGED,
    STOP_RESIZED,
    STOP_RESTART_ALL,
    /* Not the kubelet's, but reported like them. */
    STOP_PEER_LOST, /* it has followed another member of its group */
    STOP_BY_OTHER,  /* through the runtime */
    N_STOPS,
} Stop;

/* How far the kubelet has shown that it means to go on after an exit. */
typedef enum ExitCertainty {
    CERTAINTY_AWAITED,
    CERTAINTY_PRESUMED, /* its word is out of reach or overdue; enough to report, not to act */
    CERTAINTY_CONFIRMED,
    N_CERTAINTIES,
} ExitCertainty;

typedef enum Verdict {
    VERDICT_PENDING,
    VERDICT_FAILURE,
    VERDICT_STOPPED, /* by the kubelet, for a reason of its own */
    VERDICT_IGNORED,
    VERDICT_INTENDED, /* there is nothing to say */
    N_VERDICTS,
} Verdict;

/* Whether the pod's group knows of a failure. */
typedef enum GroupNotification {
    NOTIFICATION_NONE, /* it is no matter for a group */
    NOTIFICATION_AWAITED,
    NOTIFICATION_DONE, /* the group was restarted for it, and may yet be deleted */
    NOTIFICATION_MOOT, /* nothing more follows from it */
    N_NOTIFICATIONS,
} GroupNotification;

/* What the pod's status has shown of a run, at any time. */
typedef struct Shown {
    bool running, started, ready;
} Shown;

/* The end of one run of a container, or of a sandbox. */
typedef struct Exit {
    char *container;    /* NULL for a sandbox, and "" where it is not known */
    char *id;           /* NULL for a run that was never seen */
    char *dead_sandbox; /* the ID of its sandbox, if the run may have ended with that */
    char *create_error; /* why the run could not even be created */
    bool lacks_config;  /* that was the kubelet's refusal, as for a missing Secret, which a new pod would meet too */
    uint64_t attempt;
    int64_t code;
    bool ran;    /* it had started; for a sandbox, containers outlived it */
    bool oom;    /* the kernel killed in this run just before */
    Shown shown; /* volatile */

    /* From the kernel; zero where it has not told. */
    bool witnessed;
    bool spontaneous; /* the kubelet cannot have caused it */
    usec_t died_usec; /* volatile; the runtime's date is some milliseconds later */
    uint64_t signal;
    char *child; /* that died of the signal, if it was not the main process */
    Killer killer;
    char *sender;
    OomScope oom_scope;
    MemoryUse memory;

    usec_t usec, latest_usec; /* it ended between these two times */
    usec_t run_usec;          /* how long it ran, if the code is known */
    usec_t seen_usec, counted_usec;

    Diagnosis diagnosis;   /* it holds only while no Stop of another cause explains the exit */
    bool awaits_diagnosis; /* and so does its verdict */

    Stop stop;
    ExitCertainty certainty;
    Verdict reported;
    GroupNotification notification;
    bool settled;        /* the pod has been healthy since */
    bool just_confirmed; /* volatile: it became a confirmed failure in this pass */
    bool awaits_blame;   /* volatile: it is not reported yet, since it may have followed a peer */
} Exit;

/* Why a pod is not healthy, and when that last happened. */
typedef struct Trouble {
    Cause cause;
    usec_t usec;
} Trouble;

/* What still matters of the exits that have left the ring. */
typedef struct OlderExits {
    uint64_t n_failures;
    Trouble trouble;
    usec_t failing_since_usec, limit_since_usec;
    Rate limit;
} OlderExits;

typedef struct Exits {
    Exit *items; /* in the order in which they were seen */
    size_t n;
    OlderExits older;
} Exits;

/* Stands for the failures of a state file of format version 1, which has no facts of them. */
extern const Exit unknown_failure;

extern const char *const stop_names[N_STOPS];
extern const char *const certainty_names[N_CERTAINTIES];
extern const char *const verdict_names[N_VERDICTS];
extern const char *const notification_names[N_NOTIFICATIONS];

Verdict exit_verdict(const Exit *exit);
/* The same as exit->diagnosis where that holds, and else none. */
Diagnosis exit_diagnosis(const Exit *exit);
/* Whether news from the kubelet can still change the verdict. */
bool exit_is_open(const Exit *exit);
/* A failure of at least this certainty since the pod was last healthy. */
bool exit_is_trouble(const Exit *exit, ExitCertainty least);
/* Whether no reason of the kubelet's can explain it. */
bool exit_is_its_own(const Exit *exit);
/* Whether it certainly falls within the span that ends with the other. */
bool exit_is_within(const Exit *exit, const Exit *last, usec_t span);
/* Whether it may have set off one of the container's RestartAllContainers rules. */
bool exit_restarts_all(const Exit *exit, const Container *container);

void exits_done(Exits *exits);
/* A new, zeroed record. Pointers to the others become invalid. */
Exit *exits_append(Exits *exits, const Policy *policy);
/* The pod was healthy at some time after this one. */
void exits_settle(Exits *exits, usec_t before_usec);
/* The failures so far no longer count. */
void exits_forgive(Exits *exits);

static inline Exit *exits_find(const Exits *exits, const char *id) {
    FOREACH(exit, exits->items, exits->n)
        if (id && streq(exit->id, id))
            return exit;
    return NULL;
}

/* Whether all of its failures are from format version 1. Others become older exits only by leaving a ring that is full.
 */
bool exits_have_only_unknown_failures(const Exits *exits);
/* The last that is in the ring, or NULL. */
const Exit *exits_last_failure(const Exits *exits);
/* The first whose verdict is open, or NULL. */
const Exit *exits_first_open(const Exits *exits);
uint64_t exits_count_failures(const Exits *exits);

/* These two are about the failures since the pod was last healthy. */
Trouble exits_trouble(const Exits *exits);
/* Since when the pod is at its FailureLimit=, or 0. */
usec_t exits_limit_since(const Exits *exits, const Policy *policy, ExitCertainty least);
