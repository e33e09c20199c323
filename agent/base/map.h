/* Finds objects by a string. It owns neither, and a key must live as long as its item is in the map. */
#pragma once

typedef struct Map {
    void *root;
} Map;

void map_done(Map *map);
void *map_get(const Map *map, const char *key);
/* Replaces what is there. */
void map_put(Map *map, const char *key, void *item);
/* Removes the key only if it leads to this item. */
void map_remove(Map *map, const char *key, const void *item);
