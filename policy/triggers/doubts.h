/* What keeps a pod from being cleaned in place. The caller frees what these return. */
#pragma once

#include "policy/pass/pass.h"

/* What in the spec keeps a recycle from being complete, or NULL. */
char *pod_spec_doubt(const Pod *pod, const Policy *policy);
/* Why a pending release can only end in deletion, or NULL. */
char *release_deletion_reason(const Pass *pass);
/* The recycle that a rule asks for; and why that can only end in deletion, with the intent for it, or NULL. */
Intent ruled_recycle(const Pass *pass);
char *ruled_deletion_reason(const Pass *pass, Intent *ret);
