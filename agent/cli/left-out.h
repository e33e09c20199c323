/* The objects of a file that simulate has no verdict for. They are named, so that none passes for being unaffected. */
#pragma once

#include "agent/base/json.h"

typedef struct KindCount {
    char *kind;
    size_t n;
} KindCount;

/* It starts as zero. */
typedef struct LeftOut {
    Strv workloads; /* the first ones, as text */
    size_t n_workloads;
    KindCount *kinds; /* of all else */
    size_t n_kinds, n_of_further_kinds;
} LeftOut;

void left_out_done(LeftOut *left_out);
void left_out_add(LeftOut *left_out, const char *kind, const cJSON *object);
/* To standard error: a line for each workload, and one for all other objects. */
void left_out_print(const LeftOut *left_out);
