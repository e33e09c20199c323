/* Remembers the exits and signals that the probes have seen, by container, and says from them how a run ended. */
#pragma once

#include <sys/queue.h>

#include "agent/base/map.h"
#include "agent/kernel/sighting.h"
#include "policy/model/pod.h"

#define WITNESS_CONTAINERS_MAX 1024

/* Starts zeroed. */
typedef struct Witness {
    usec_t since_usec; /* by the monotonic clock; a signal from before then may have been missed */
    Map by_id;
    TAILQ_HEAD(, Testimony) testimonies; /* the one that was last added to comes last */
    size_t n_testimonies;
} Witness;

bool signal_is_from_runtime(const SightedSignal *signal);

void witness_done(Witness *witness);
/* Takes an exit or a signal. Returns the container's ID, valid until the next call, or NULL if it is in none. */
const char *witness_note(Witness *witness, const Sighting *sighting);
/* Sets the instance's death and signalled_usec. */
void witness_annotate(const Witness *witness, Instance *instance, PidNamespace namespace);
