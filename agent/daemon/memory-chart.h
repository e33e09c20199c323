/* A memory history as explain has it in its JSON, and as it draws it. */
#pragma once

#include "agent/base/json.h"

/* Adds the member memoryHistory. values is as from memory_history_format(), or NULL; limit is 0 for none. */
void json_add_memory_history(cJSON *holder, const char *values, uint64_t seconds, uint64_t limit);
/* One line for that member, or NULL where there is no history. The caller frees it. */
char *memory_chart_draw(const cJSON *holder);
