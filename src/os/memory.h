// How much memory this process and its children can count on.
#ifndef CW_OS_MEMORY_H
#define CW_OS_MEMORY_H

#include "base/str.h"

// In bytes: what the machine has free or could free, or the limit of a container or batch job if that is
// less.
uint64_t cw_usable_memory(cw_arena *arena);
// The same on Linux, from the /proc and /sys under `root`. UINT64_MAX if they do not tell.
uint64_t cw_usable_memory_under(cw_arena *arena, const char *root);

#endif
