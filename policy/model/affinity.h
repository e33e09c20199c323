/* What the kubelet checks when it admits a pod: nodeSelector, required node affinity and taints. */
#pragma once

#include "policy/model/selector.h"

typedef struct Term {
    Selector labels; /* matchExpressions */
    Selector fields; /* matchFields */
} Term;

typedef struct Affinity {
    Selector node_selector;
    bool required; /* without it every node matches; with it and no terms, none does */
    Term *terms;
    size_t n_terms;
} Affinity;

/* Each effect has its own lists of tolerations and of taints. */
typedef struct Toleration {
    char *key;   /* NULL tolerates every key */
    char *value; /* NULL tolerates every value */
} Toleration;

void affinity_done(Affinity *affinity);
bool affinity_matches(const Affinity *affinity, const char *node_name, const Labels *labels);
bool affinity_names_one_node(const Affinity *affinity);

/* Whether some set of labels could satisfy the term on this node. An empty or invalid term fails alone. */
bool term_is_usable(const Term *term, const char *node_name);

void tolerations_free(Toleration *tolerations, size_t n);
/* The key of a taint that nothing tolerates, or NULL. */
const char *taints_untolerated(const Labels *taints, const Toleration *tolerations, size_t n_tolerations);
