#include "agent/base/map.h"

#include <search.h>

#include "basic/base.h"

typedef struct Pair {
    const char *key;
    void *item;
} Pair;

static int compare(const void *a, const void *b) {
    return strcmp(((const Pair *)a)->key, ((const Pair *)b)->key);
}

static Pair *find(const Map *map, const char *key) {
    Pair **node = tfind(&(Pair){.key = key}, &map->root, compare);

    return node ? *node : NULL;
}

void map_done(Map *map) {
    tdestroy(map->root, free);
    map->root = NULL;
}

void *map_get(const Map *map, const char *key) {
    Pair *pair = find(map, key);

    return pair ? pair->item : NULL;
}

void map_put(Map *map, const char *key, void *item) {
    Pair *pair = find(map, key);

    if (!pair)
        pair = NEW(Pair);
    *pair = (Pair){key, item};
    if (!tsearch(pair, &map->root, compare))
        abort();
}

void map_remove(Map *map, const char *key, const void *item) {
    Pair *pair = find(map, key);

    if (pair && pair->item == item) {
        (void)tdelete(pair, &map->root, compare);
        free(pair);
    }
}
