#include "base/map.h"

#include <string.h>

struct cw_map_slot {
    const char *key;
    const void *value;
};

// FNV-1a, with the high bits folded in because tables use the low ones.
uint64_t cw_hash(const void *bytes, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash ^ hash >> 32;
}

static struct cw_map_slot *slot_for(const cw_map *map, const char *key)
{
    for (uint64_t at = cw_hash(key, strlen(key));; at++) {
        struct cw_map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->key || strcmp(slot->key, key) == 0)
            return slot;
    }
}

void *cw_map_get(const cw_map *map, const char *key)
{
    return map->count ? (void *)slot_for(map, key)->value : NULL;
}

void cw_map_put(cw_arena *arena, cw_map *map, const char *key, const void *value)
{
    if (map->count * 2 >= map->capacity) {
        cw_map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
        larger.slots = cw_alloc(arena, larger.capacity * sizeof *larger.slots);
        for (size_t i = 0; i < map->capacity; i++)
            if (map->slots[i].key)
                *slot_for(&larger, map->slots[i].key) = map->slots[i];
        *map = larger;
    }
    struct cw_map_slot *slot = slot_for(map, key);
    map->count += !slot->key;
    *slot = (struct cw_map_slot){key, value};
}

bool cw_map_add(cw_arena *arena, cw_map *map, const char *key)
{
    if (cw_map_get(map, key))
        return false;
    const char *copy = cw_strdup(arena, key);
    cw_map_put(arena, map, copy, copy);
    return true;
}

cw_strings cw_map_keys(cw_arena *arena, const cw_map *map)
{
    cw_strings keys = {0};
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            CW_PUSH(arena, keys, map->slots[i].key);
    cw_strings_sort(keys);
    return keys;
}
