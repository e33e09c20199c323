/* For ReplaceLimit=: the deletions for each owner and revision since one of its new pods was last seen healthy. */
#pragma once

#include "policy/model/pod.h"

#define REPLACEMENTS_MAX 1024
/* The successors may all be healthy on other nodes, which this one never learns. */
#define REPLACEMENTS_FORGET_USEC USEC_PER_DAY

typedef struct Replacement {
    char *owner_uid, *template_hash;
    uint64_t count;
    usec_t last_usec;
} Replacement;

typedef struct Replacements {
    Replacement *items; /* by their last deletion, oldest first */
    size_t n;
} Replacements;

void replacements_done(Replacements *replacements);
uint64_t replacements_count(const Replacements *replacements, const PodRef *pod, usec_t now);
void replacements_add(Replacements *replacements, const PodRef *pod, usec_t now);
void replacements_copy_one(Replacements *to, const Replacements *from, const PodRef *pod);
/* Returns whether there was a count to reset. */
bool replacements_reset(Replacements *replacements, const PodRef *pod);
