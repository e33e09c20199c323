/* The pods of each owner and revision that this node has deleted since a new one last stayed healthy here. */
#pragma once

#include "policy/model/pod.h"

#define REPLACEMENTS_MAX 1024
/* The successors may all be healthy on other nodes, which this one may never learn. */
#define REPLACEMENTS_FORGET_USEC USEC_PER_DAY
#define REPLACEMENT_PROOF_MAX_USEC (10 * USEC_PER_MINUTE)

typedef struct Replacement {
    char *owner_uid, *template_hash;
    char *namespace, *workload; /* the name of the Deployment, or else of the owner; NULL once it is healthy here */
    uint64_t count;
    usec_t last_usec;
    usec_t lasted_usec;         /* the age of the last one */
    usec_t well_elsewhere_usec; /* when a new pod was found to be well on another node, or 0 */
} Replacement;

typedef struct Replacements {
    Replacement *items; /* by their last deletion, oldest first */
    size_t n;
} Replacements;

/* How long a new pod must stay healthy to have helped, where the one before it lasted this long. */
usec_t replacement_proof_usec(usec_t lasted_usec);
bool replacement_is_of_workload(const Replacement *replacement, const char *namespace, const char *workload);
const char *pod_ref_workload(const PodRef *pod);

void replacements_done(Replacements *replacements);
/* NULL for none, or one that is forgotten. */
const Replacement *replacements_find(const Replacements *replacements, const PodRef *pod, usec_t now);
uint64_t replacements_count(const Replacements *replacements, const PodRef *pod, usec_t now);
void replacements_add(Replacements *replacements, const PodRef *pod, usec_t lasted_usec, usec_t now);
void replacements_reset(Replacements *replacements, const PodRef *pod);
