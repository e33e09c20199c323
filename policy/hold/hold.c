#include "policy/hold/hold.h"

#include "policy/hold/hold-search.h"

/* A drifted pod with more requirements and values than this is not searched for, so it cannot crowd out the others. */
#define POD_COMPLEXITY_MAX 512

const char *const forecast_names[N_FORECASTS] = {
    [FORECAST_MATCHES] = "Matches",
    [FORECAST_TERMINATING] = "Terminating",
    [FORECAST_HELD] = "Held",
    [FORECAST_TAINT] = "NoExecuteTaint",
    [FORECAST_NOT_RUNNING] = "NotRunning",
    [FORECAST_HOLD_OFF] = "HoldLabelsOff",
    [FORECAST_ON_DRIFT_DELETE] = "OnDriftDelete",
    [FORECAST_ADMITTED_DURING_HOLD] = "AdmittedDuringHold",
    [FORECAST_RESTRICTED_LABEL] = "RestrictedLabel",
    [FORECAST_UNKNOWN_VALUE] = "UnknownValue",
    [FORECAST_CONFLICT] = "Conflict",
    [FORECAST_TOO_COMPLEX] = "TooComplex",
    [FORECAST_KUBELET_LABEL] = "KubeletLabel",
    [FORECAST_NO_CAPACITY] = "NoCapacity",
    [FORECAST_PATCH_REFUSED] = "PatchRefused",
    [FORECAST_SERVER_OUT_OF_REACH] = "ServerOutOfReach",
    [FORECAST_NO_HOLD_COMMAND] = "NoHoldCommand",
    [FORECAST_NODE_MISSING] = "NodeMissing",
};

const char *const forecast_phrases[N_FORECASTS] = {
    [FORECAST_MATCHES] = "it matches the node",
    [FORECAST_TERMINATING] = "it is being deleted anyway",
    [FORECAST_HELD] = "a label hold saves it",
    [FORECAST_TAINT] = "it does not tolerate a NoExecute taint",
    [FORECAST_NOT_RUNNING] = "it does not match the node, and is not running",
    [FORECAST_HOLD_OFF] = "it no longer matches the node; set HoldLabels=yes in [Agent]",
    [FORECAST_ON_DRIFT_DELETE] = "it no longer matches the node, and has OnDrift=Delete",
    [FORECAST_ADMITTED_DURING_HOLD] = "it matched only the labels of an earlier hold",
    [FORECAST_RESTRICTED_LABEL] = "it needs a label that the hold may not set; see HoldKubeconfig=",
    [FORECAST_UNKNOWN_VALUE] = "the label values that it was admitted under are not known",
    [FORECAST_CONFLICT] = "it needs labels that would fail other pods",
    [FORECAST_TOO_COMPLEX] = "its node affinity is too large to search",
    [FORECAST_KUBELET_LABEL] = "it needs a label that the kubelet overwrites when it starts; see its --node-labels",
    [FORECAST_NO_CAPACITY] = "the Node has no status.allocatable, so the kubelet may find no room for it",
    [FORECAST_PATCH_REFUSED] = "the API server refuses the hold's patch of the Node",
    [FORECAST_SERVER_OUT_OF_REACH] =
        "the hold cannot reach the API server before the kubelet starts; give HoldKubeconfig= a server that it can",
    [FORECAST_NO_HOLD_COMMAND] = "the kubelet's unit does not run podmend hold-labels; see podmend doctor",
    [FORECAST_NODE_MISSING] =
        "the Node is deleted, and comes back with only the kubelet's labels; create it first, with its allocatable",
};

static bool in_domain(const char *prefix, const char *domain) {
    return endswith(prefix, domain) && (streq(prefix, domain) || prefix[strlen(prefix) - strlen(domain) - 1] == '.');
}

/* The kubelet takes these from the machine. */
static bool label_is_the_machines(const char *key) {
    static const char *const keys[] = {"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
                                       "beta.kubernetes.io/os", "beta.kubernetes.io/arch"};

    return string_index(keys, ELEMENTSOF(keys), key) >= 0;
}

bool label_is_reset_by_kubelet(const char *key) {
    static const char *const keys[] = {
        "topology.kubernetes.io/zone",
        "topology.kubernetes.io/region",
        "failure-domain.beta.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region",
        "node.kubernetes.io/instance-type",
        "beta.kubernetes.io/instance-type",
    };

    return label_is_the_machines(key) || string_index(keys, ELEMENTSOF(keys), key) >= 0;
}

bool label_is_open_to_nodes(const char *key) {
    _cleanup_free_ char *prefix = xstrndup(key, strchr(key, '/') ? strcspn(key, "/") : 0);

    if (!in_domain(prefix, "kubernetes.io") && !in_domain(prefix, "k8s.io"))
        return true;
    return in_domain(prefix, "kubelet.kubernetes.io") || in_domain(prefix, "node.kubernetes.io") ||
           label_is_reset_by_kubelet(key);
}

static const char *kubelet_value(const HoldNode *node, const char *key) {
    return node->kubelet_labels ? labels_get(node->kubelet_labels, key) : NULL;
}

/* Why no hold can meet the requirement, or FORECAST_HELD. */
static AdmissionForecast requirement_bar(const HoldNode *node, const Requirement *requirement) {
    const char *key = requirement->key;
    const char *forced = kubelet_value(node, key);

    if (label_is_the_machines(key) || (forced && !requirement_accepts(requirement, forced)))
        return FORECAST_KUBELET_LABEL;
    if (!label_key_is_valid(key) || (node->refused && strv_contains(node->refused, key)) ||
        (node->has_node_rights && !label_is_open_to_nodes(key)))
        return FORECAST_RESTRICTED_LABEL;
    return FORECAST_HELD;
}

/* The labels that may change, and the values that they may take. NULL stands for a missing label. All is borrowed. */
typedef struct Choices {
    const HoldNode *node;
    const char *keys[SEARCH_VARIABLES_MAX];
    const char *values[SEARCH_VARIABLES_MAX][SEARCH_VALUES_MAX];
    Problem problem;
    size_t n_turned_away; /* offers that there was no room for */
} Choices;

static void offer(Choices *choices, const Requirement *requirement, const char *value) {
    Problem *problem = &choices->problem;

    if (!requirement_accepts(requirement, value) || (value && !label_value_is_valid(value)))
        return;

    int found = string_index(choices->keys, problem->n_variables, requirement->key);
    if (found < 0 && problem->n_variables == SEARCH_VARIABLES_MAX) {
        choices->n_turned_away++;
        return;
    }

    size_t variable = found < 0 ? problem->n_variables++ : (size_t)found, *n = &problem->n_values[variable];
    if (found < 0) {
        choices->keys[variable] = requirement->key;
        choices->values[variable][(*n)++] = labels_get(choices->node->labels, requirement->key);
    }
    FOREACH(known, choices->values[variable], *n)
        if (streq(*known, value))
            return;
    if (*n < SEARCH_VALUES_MAX)
        choices->values[variable][(*n)++] = value;
    else
        choices->n_turned_away++;
}

/* The one value that the selector leaves for the key of an In requirement, or NULL. */
static const char *only_choice(const Selector *selector, const Requirement *in) {
    const char *choice = NULL;

    FOREACH(value, in->values.items, in->values.n) {
        bool accepted = true;

        FOREACH(other, selector->items, selector->n)
            accepted &= !streq(other->key, in->key) || requirement_accepts(other, *value);
        if (accepted && choice && !streq(choice, *value))
            return NULL;
        if (accepted)
            choice = *value;
    }
    return choice;
}

/* No value is made up: it is the one that the pod was admitted under or, where that is not known, the only one that
 * its terms leave. Returns why the selector cannot be met, or FORECAST_HELD. */
static AdmissionForecast offer_for(Choices *choices, const HoldPod *pod, const Selector *selector) {
    AdmissionForecast worst = FORECAST_HELD;

    FOREACH(requirement, selector->items, selector->n) {
        if (requirement_accepts(requirement, labels_get(choices->node->labels, requirement->key)))
            continue;

        AdmissionForecast bar = requirement_bar(choices->node, requirement);
        if (bar != FORECAST_HELD)
            worst = bar;
        else if (pod->admitted_labels)
            offer(choices, requirement, labels_get(pod->admitted_labels, requirement->key));
        else
            offer(choices, requirement, requirement->op == OPERATOR_IN ? only_choice(selector, requirement) : NULL);
    }
    return worst;
}

/* Also sets the forecast that the pod will have if no choice can satisfy it. */
static void offer_for_pod(Choices *choices, HoldPod *pod) {
    const Affinity *affinity = &pod->pod->affinity;
    size_t n_turned_away = choices->n_turned_away;
    AdmissionForecast selector_bar = offer_for(choices, pod, &affinity->node_selector), term_bar = FORECAST_HELD;
    bool any_open_term = false;

    FOREACH(term, affinity->terms, affinity->n_terms) {
        if (!term_is_usable(term, choices->node->name))
            continue;

        AdmissionForecast bar = offer_for(choices, pod, &term->labels);
        any_open_term |= bar == FORECAST_HELD;
        term_bar = MAX(term_bar, bar);
    }

    if (selector_bar != FORECAST_HELD)
        pod->forecast = selector_bar;
    /* While one term is open, knowing what the pod was admitted under might still save it. */
    else if (term_bar != FORECAST_HELD && (pod->admitted_labels || !any_open_term))
        pod->forecast = term_bar;
    else
        pod->forecast = choices->n_turned_away > n_turned_away ? FORECAST_TOO_COMPLEX : FORECAST_UNKNOWN_VALUE;
}

/* Returns whether the selector can hold at all. */
static bool compile_clause(const Choices *choices, const Selector *selector, Clause *clause) {
    FOREACH(requirement, selector->items, selector->n) {
        int variable = string_index(choices->keys, choices->problem.n_variables, requirement->key);
        Literal *literal = NULL;
        uint64_t accepted = 0;

        if (variable < 0) {
            if (!requirement_accepts(requirement, labels_get(choices->node->labels, requirement->key)))
                return false;
            continue;
        }

        for (size_t i = 0; i < choices->problem.n_values[variable]; i++)
            accepted |= (uint64_t)requirement_accepts(requirement, choices->values[variable][i]) << i;
        FOREACH(other, clause->literals, clause->n_literals)
            if (other->variable == (size_t)variable)
                literal = other;
        if (!literal) {
            literal = APPEND(clause->literals, clause->n_literals);
            *literal = (Literal){(size_t)variable, UINT64_MAX};
        }
        literal->values &= accepted;
        if (literal->values == 0)
            return false;
    }
    return true;
}

static bool clause_holds_today(const Clause *clause) {
    FOREACH(literal, clause->literals, clause->n_literals)
        if (!(literal->values & 1))
            return false;
    return true;
}

static bool compile_goal(Choices *choices, const HoldPod *pod) {
    const Affinity *affinity = &pod->pod->affinity;
    Goal goal = {.mandatory = pod->matches};
    bool possible = compile_clause(choices, &affinity->node_selector, &goal.base), kept_todays = false;

    if (!affinity->required)
        (void)APPEND(goal.clauses, goal.n_clauses);
    FOREACH(term, affinity->terms, affinity->n_terms) {
        Clause clause = {0};

        /* Of a huge selector that matches today, it is enough to keep one term that says so. */
        if (term_is_usable(term, choices->node->name) && compile_clause(choices, &term->labels, &clause) &&
            (goal.n_clauses < POD_COMPLEXITY_MAX || (!kept_todays && clause_holds_today(&clause)))) {
            kept_todays |= clause_holds_today(&clause);
            *APPEND(goal.clauses, goal.n_clauses) = clause;
        } else
            free(clause.literals);
    }

    if (!possible || goal.n_clauses == 0) {
        goal_done(&goal);
        return false;
    }
    *APPEND(choices->problem.goals, choices->problem.n_goals) = goal;
    return true;
}

static size_t selector_size(const Selector *selector) {
    size_t size = selector->n;

    FOREACH(requirement, selector->items, selector->n)
        size += requirement->values.n;
    return size;
}

static size_t complexity(const HoldPod *pod) {
    const Affinity *affinity = &pod->pod->affinity;
    size_t size = selector_size(&affinity->node_selector);

    FOREACH(term, affinity->terms, affinity->n_terms)
        size += 1 + selector_size(&term->labels);
    return size;
}

/* FORECAST_HELD stands for "worth a search". */
static AdmissionForecast first_forecast(const HoldNode *node, const HoldPod *candidate) {
    const Pod *pod = candidate->pod;
    const Policy *policy = candidate->policy;

    if (pod->terminating)
        return FORECAST_TERMINATING;
    if (!pod->mirror && taints_untolerated(node->taints, pod->tolerations, pod->n_tolerations))
        return FORECAST_TAINT;
    if (candidate->matches)
        return FORECAST_MATCHES;
    if (!candidate->running)
        return FORECAST_NOT_RUNNING;
    if (policy->on_drift == ON_DRIFT_DELETE && policy->recovery != RECOVERY_NONE && !policy->dry_run &&
        !policy_doubts_key(policy, KEY_ON_DRIFT) && !policy_doubts_key(policy, KEY_RECOVERY))
        return FORECAST_ON_DRIFT_DELETE;
    if (!node->hold_labels && node->obstacle != FORECAST_NODE_MISSING)
        return FORECAST_HOLD_OFF;
    if (!forecast_survives(node->obstacle))
        return node->obstacle;
    /* Its labels become known once the true ones have matched it, and from then on it is a pod like any other. */
    if (candidate->admitted_during_hold && !candidate->admitted_labels)
        return FORECAST_ADMITTED_DURING_HOLD;
    return complexity(candidate) > POD_COMPLEXITY_MAX ? FORECAST_TOO_COMPLEX : FORECAST_HELD;
}

typedef struct Drifted {
    HoldPod *pod;
    size_t complexity;
} Drifted;

/* Simple pods get the variables first. The order is total, so that preflight and the hold settle a tie alike. */
static int drifted_compare(const void *a, const void *b) {
    const Drifted *x = a, *y = b;

    if (x->complexity != y->complexity)
        return x->complexity < y->complexity ? -1 : 1;
    return strcmp(x->pod->pod->ref.uid, y->pod->pod->ref.uid);
}

static Labels search_for_hold(const HoldNode *node, HoldPod *pods, size_t n_pods) {
    _cleanup_free_ Drifted *drifted = NULL;
    size_t n_drifted = 0;
    Labels held = labels_copy(node->labels);

    FOREACH(pod, pods, n_pods) {
        pod->matches = affinity_matches(&pod->pod->affinity, node->name, node->labels);
        pod->forecast = first_forecast(node, pod);
        if (pod->forecast == FORECAST_HELD)
            *APPEND(drifted, n_drifted) = (Drifted){pod, complexity(pod)};
    }
    if (n_drifted == 0)
        return held;

    _cleanup_free_ Choices *choices = NEW(Choices);
    choices->node = node;
    qsort(drifted, n_drifted, sizeof *drifted, drifted_compare);
    FOREACH(each, drifted, n_drifted)
        offer_for_pod(choices, each->pod);
    FOREACH(each, drifted, n_drifted)
        if (compile_goal(choices, each->pod))
            each->pod->forecast = FORECAST_CONFLICT;
    FOREACH(pod, pods, n_pods)
        if (pod->forecast == FORECAST_MATCHES)
            (void)compile_goal(choices, pod);

    Solution solution = problem_solve(&choices->problem);
    for (size_t i = 0; i < choices->problem.n_variables; i++)
        labels_set(&held, choices->keys[i], choices->values[i][solution.values[i]]);
    problem_done(&choices->problem);

    FOREACH(pod, pods, n_pods)
        if (!pod->matches && pod->forecast > FORECAST_TAINT && affinity_matches(&pod->pod->affinity, node->name, &held))
            pod->forecast = FORECAST_HELD;
    return held;
}

Labels hold_plan(const HoldNode *node, HoldPod *pods, size_t n_pods) {
    Labels held = search_for_hold(node, pods, n_pods);

    /* The kubelet may judge a pod before it has written its capacity. */
    FOREACH(pod, pods, n_pods)
        if (node->has_no_capacity && (pod->forecast == FORECAST_MATCHES || pod->forecast == FORECAST_HELD))
            pod->forecast = FORECAST_NO_CAPACITY;
    if (!node->kubelet_labels)
        return held;

    /* The kubelet may judge a pod before it has set its own labels, or after. */
    _cleanup_(labels_done) Labels later = labels_copy(&held);
    labels_update(&later, node->kubelet_labels);
    FOREACH(pod, pods, n_pods)
        if ((pod->forecast == FORECAST_MATCHES || pod->forecast == FORECAST_HELD) &&
            !affinity_matches(&pod->pod->affinity, node->name, &later))
            pod->forecast = FORECAST_KUBELET_LABEL;
    return held;
}
