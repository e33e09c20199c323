#include "policy/model/affinity.h"

void affinity_done(Affinity *affinity) {
    selector_done(&affinity->node_selector);
    FOREACH(term, affinity->terms, affinity->n_terms) {
        selector_done(&term->labels);
        selector_done(&term->fields);
    }
    free(affinity->terms);
    *affinity = (Affinity){0};
}

/* A Node has one field; to the kubelet any other reads as empty. */
static bool field_matches(const Requirement *field, const char *node_name) {
    return (field->op == OPERATOR_IN || field->op == OPERATOR_NOT_IN) && field->values.n == 1 &&
           requirement_accepts(field, streq(field->key, "metadata.name") ? node_name : "");
}

bool term_is_usable(const Term *term, const char *node_name) {
    FOREACH(requirement, term->labels.items, term->labels.n)
        if (requirement_flaw(requirement))
            return false;
    FOREACH(field, term->fields.items, term->fields.n)
        if (!field_matches(field, node_name))
            return false;
    return term->labels.n + term->fields.n > 0;
}

bool affinity_matches(const Affinity *affinity, const char *node_name, const Labels *labels) {
    if (!selector_matches(&affinity->node_selector, labels))
        return false;
    FOREACH(term, affinity->terms, affinity->n_terms)
        if (selector_matches(&term->labels, labels) && term_is_usable(term, node_name))
            return true;
    return !affinity->required;
}

static bool requires_one_value(const Selector *selector, const char *key) {
    FOREACH(requirement, selector->items, selector->n)
        if (streq(requirement->key, key) && requirement->op == OPERATOR_IN && requirement->values.n == 1)
            return true;
    return false;
}

bool affinity_names_one_node(const Affinity *affinity) {
    static const char hostname[] = "kubernetes.io/hostname";

    return requires_one_value(&affinity->node_selector, hostname) ||
           (affinity->n_terms == 1 && (requires_one_value(&affinity->terms->labels, hostname) ||
                                       requires_one_value(&affinity->terms->fields, "metadata.name")));
}

void tolerations_free(Toleration *tolerations, size_t n) {
    FOREACH(toleration, tolerations, n) {
        free(toleration->key);
        free(toleration->value);
    }
    free(tolerations);
}

const char *taints_untolerated(const Labels *taints, const Toleration *tolerations, size_t n_tolerations) {
    FOREACH(taint, taints->items, taints->n) {
        bool tolerated = false;

        FOREACH(t, tolerations, n_tolerations)
            tolerated |= (!t->key || streq(t->key, taint->key)) && (!t->value || streq(t->value, taint->value));
        if (!tolerated)
            return taint->key;
    }
    return NULL;
}
