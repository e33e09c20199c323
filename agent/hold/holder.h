/* Makes and ends label holds. Results go to the journal and to the Node's Events; a failure is the caller's to report.
 */
#pragma once

#include "agent/hold/survey.h"
#include "agent/kube/events.h"
#include "policy/model/event.h"

/* Why a hold ended. */
typedef enum Ending {
    ENDING_ADMITTED,
    ENDING_TIMEOUT,
    ENDING_KUBELET_STOPPED,
    ENDING_REQUESTED,
    ENDING_NOT_NEEDED,
    ENDING_STALE,
    ENDING_REPLACED,
    N_ENDINGS,
} Ending;

typedef struct Holder {
    Config *config;
    Api *api;
    Events *events;
    Survey survey;
    usec_t deadline_usec; /* for the work at hand, on the monotonic clock */
} Holder;

/* Takes the configuration. */
Holder holder_make(Config *config, usec_t span_usec);
/* Falls back on what the intent says where the configuration cannot be read. */
Holder holder_make_for_release(usec_t span_usec);
/* Gives the Events a moment to go out. */
void holder_done(Holder *holder);

/* Each tries until the holder's deadline. The first names each drifted pod that it does not save. */
int holder_hold(Holder *holder, Error *error);
int holder_release(Holder *holder, Ending ending, Error *error);
/* Returns once there is no hold, having released it when it was due. */
void hold_await_and_release(void);

/* The rest is for the files of this folder. */

void holder_report(Holder *holder, Event event, const char *reason, const char *format, ...) _printf_(4, 5);
/* Only the Event on the Node. */
void holder_add_event(Holder *holder, Event event, const char *reason, const char *message);
/* Gives -ESTALE where the Node has changed, -EPERM for another refusal, and -EAGAIN where the outcome is unknown. */
int holder_patch_node(Holder *holder, const cJSON *patch, Error *error);
/* Whether to try again after this result; if so, it has waited. */
bool holder_retry(const Holder *holder, int result);
/* The caller has the lock. */
int holder_release_locked(Holder *holder, const HoldIntent *intent, Ending ending, Error *error);
/* The first few, and how many more there are. The caller frees it. */
char *name_some_pods(const Strv *titles);
