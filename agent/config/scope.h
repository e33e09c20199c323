/* How the pods of two sections relate, judged from the sections alone. */
#pragma once

#include "policy/config/policy.h"

/* True only where it is certain that each name that inner selects is selected by outer. */
bool globs_include(const Strv *outer, const Strv *inner);
/* False only where it is certain that no name is selected by both. */
bool globs_may_overlap(const Strv *a, const Strv *b);

/* The same for the pods that Namespaces= and Selector= select. */
bool scope_includes(const PolicySection *outer, const PolicySection *inner);
bool scopes_may_overlap(const PolicySection *a, const PolicySection *b);
