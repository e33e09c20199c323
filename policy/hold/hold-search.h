/* Private to hold.c: the label problem with the strings taken out. Each variable is a label, and takes one of up to 64
 * values, of which value 0 is today's. A goal is a pod: its base clause must hold, and any one of its other clauses. */
#pragma once

#include "basic/base.h"

#define SEARCH_VARIABLES_MAX 64
#define SEARCH_VALUES_MAX 64

typedef struct Literal {
    size_t variable;
    uint64_t values; /* a bit for each that is accepted */
} Literal;

typedef struct Clause {
    Literal *literals;
    size_t n_literals;
} Clause;

typedef struct Goal {
    Clause base;
    Clause *clauses;
    size_t n_clauses;
    bool mandatory; /* it is met today, and has to stay so */
} Goal;

typedef struct Problem {
    size_t n_variables;
    size_t n_values[SEARCH_VARIABLES_MAX];
    Goal *goals;
    size_t n_goals;
} Problem;

typedef struct Solution {
    uint8_t values[SEARCH_VARIABLES_MAX];
} Solution;

void goal_done(Goal *goal);
void problem_done(Problem *problem);
/* Meets the most goals, and of such solutions gives one with the fewest values other than 0. */
Solution problem_solve(const Problem *problem);
