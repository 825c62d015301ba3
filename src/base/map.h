// A hash table from strings to pointers, in an arena. A zeroed map is empty.
#ifndef CW_BASE_MAP_H
#define CW_BASE_MAP_H

#include "base/str.h"

typedef struct {
    struct cw_map_slot *slots;
    size_t count, capacity;
} cw_map;

uint64_t cw_hash(const void *bytes, size_t size);
// NULL when the key is absent.
void *cw_map_get(const cw_map *map, const char *key);
// The key is borrowed for as long as the map lives.
void cw_map_put(cw_arena *arena, cw_map *map, const char *key, const void *value);
// Uses the map as a set: copies the key in, and says whether it was new.
bool cw_map_add(cw_arena *arena, cw_map *map, const char *key);
// In the order of strcmp.
cw_strings cw_map_keys(cw_arena *arena, const cw_map *map);

#endif
