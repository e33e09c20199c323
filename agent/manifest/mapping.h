/* A JSON object under construction, with an index of its keys. cJSON alone would walk all members for each new one. */
#pragma once

#include "agent/base/json.h"
#include "agent/base/map.h"

typedef struct Mapping {
    cJSON *object; /* owned, until it is taken */
    Map index;
    size_t n_keys;
} Mapping;

Mapping mapping_new(void);
void mapping_done(Mapping *mapping);

const cJSON *mapping_get(const Mapping *mapping, const char *key);
/* Takes the value, which replaces any other of that key. */
void mapping_set(Mapping *mapping, const char *key, cJSON *value);
/* Moves each member of the object here, as mapping_set() does. */
void mapping_take_members(Mapping *mapping, cJSON *object);
