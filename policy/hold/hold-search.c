/* Branch and bound, most promising value first. Every node of the tree is also tried as a solution, with the open
 * variables left as they are today, so the search can stop at any time. */
#include "policy/hold/hold-search.h"

/* Literals looked at: some tens of milliseconds. */
#define WORK_MAX 20000000

typedef struct Search {
    const Problem *problem;
    Solution current, best;
    size_t best_met, best_changes;
    uint64_t work;
} Search;

void goal_done(Goal *goal) {
    free(goal->base.literals);
    FOREACH(clause, goal->clauses, goal->n_clauses)
        free(clause->literals);
    free(goal->clauses);
}

void problem_done(Problem *problem) {
    FOREACH(goal, problem->goals, problem->n_goals)
        goal_done(goal);
    free(problem->goals);
}

/* Variables from n_fixed on are open, and satisfy any literal. */
static bool clause_can_hold(Search *search, const Clause *clause, size_t n_fixed) {
    search->work += 1 + clause->n_literals;
    FOREACH(literal, clause->literals, clause->n_literals)
        if (literal->variable < n_fixed && !(literal->values >> search->current.values[literal->variable] & 1))
            return false;
    return true;
}

static bool goal_can_hold(Search *search, const Goal *goal, size_t n_fixed) {
    if (!clause_can_hold(search, &goal->base, n_fixed))
        return false;
    FOREACH(clause, goal->clauses, goal->n_clauses)
        if (clause_can_hold(search, clause, n_fixed))
            return true;
    return false;
}

/* The goals that can still be met, plus one; 0 if a mandatory one cannot. */
static size_t score(Search *search, size_t n_fixed) {
    size_t met = 1;

    FOREACH(goal, search->problem->goals, search->problem->n_goals) {
        bool holds = goal_can_hold(search, goal, n_fixed);

        if (goal->mandatory && !holds)
            return 0;
        met += holds;
    }
    return met;
}

static bool beats_best(const Search *search, size_t met, size_t changes) {
    return met > search->best_met || (met == search->best_met && changes < search->best_changes);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most SEARCH_VARIABLES_MAX deep */
static void descend(Search *search, size_t variable, size_t changes) {
    const Problem *problem = search->problem;
    size_t bounds[SEARCH_VALUES_MAX] = {0}, met = score(search, problem->n_variables);

    if (met > 0 && beats_best(search, met, changes)) {
        search->best = search->current;
        search->best_met = met;
        search->best_changes = changes;
    }
    if (variable == problem->n_variables)
        return;

    uint8_t *value = &search->current.values[variable];
    for (*value = 0; *value < problem->n_values[variable] && search->work < WORK_MAX; ++*value)
        bounds[*value] = score(search, variable + 1);

    while (search->work < WORK_MAX) {
        *value = 0;
        for (size_t i = 1; i < problem->n_values[variable]; i++)
            if (bounds[i] > bounds[*value])
                *value = (uint8_t)i;

        size_t bound = bounds[*value], changed = changes + (*value != 0);
        if (bound == 0)
            break;
        bounds[*value] = 0;
        if (beats_best(search, bound, changed))
            descend(search, variable + 1, changed);
    }
    *value = 0;
}

Solution problem_solve(const Problem *problem) {
    Search search = {.problem = problem};

    descend(&search, 0, 0);
    return search.best;
}
