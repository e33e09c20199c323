/* The stages of a recycle of the scene's pod, each of which takes the token "1". */
#pragma once

#include "test/unit/support/scene.h"

/* The API server takes the last pass's patch. */
void accept_patch(void);
void release(const char *policy);
/* Up to where the wipe is wanted. */
void begin_recycle(void);
void replace_sandbox(void);
/* From there to a new sandbox, in which nothing runs yet. */
void wipe_and_clear(void);
/* Both. */
void clear_the_sandbox(void);
/* From there to the answer. */
void come_back(void);
