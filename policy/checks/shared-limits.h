/* The limits on deletions that count over all nodes. */
#pragma once

#include "policy/pass/pass.h"

bool shared_limits_apply(const Pass *pass);
/* Whether the record has been read, and may be written now; if not, it asks, or says why. */
bool shared_is_reachable(Pass *pass, SharedCopy *copy, Intent *intent);
bool shared_limits_have_room(Pass *pass, Intent *intent);
/* Until when the pod's places allow its eviction. If it lacks one, that is 0, and it asks for the place. */
usec_t shared_limits_take(Pass *pass, const Intent *intent);
/* The pod has become healthy, so replacing has helped. */
void shared_limits_forgive(Pass *pass);
