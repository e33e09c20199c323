/* A pool's releases of the pod, and their answers. */
#pragma once

#include "policy/pass/pass.h"

void release_observe(Pass *pass);
/* Comes after the recycle has seen that its release is done. */
void release_end_pass(Pass *pass);
/* The pod's token, whether or not the policy takes it; or NULL. */
const char *release_token_shown(const Pass *pass);
bool release_is_done(const Pass *pass, const char *token);
bool release_is_pending(const Pass *pass);
/* It would be pending, but it is not allowed, or its token is bad. */
bool release_is_refused(const Pass *pass);
/* The pod carries an answer that podmend has not given. */
bool release_shows_false_answer(const Pass *pass);
void release_want_condition(Pass *pass, ReleaseAnswer answer);
/* Records the answer, and asks for its patch once it is on disk. */
void release_answer(Pass *pass, const char *token, ReleaseAnswer answer);
