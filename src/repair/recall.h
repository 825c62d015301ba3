// Builds a module once: names it by all that bears on the result, and asks the cache first.
#ifndef CW_REPAIR_RECALL_H
#define CW_REPAIR_RECALL_H

#include "model/machine.h"
#include "repair/build.h"
#include "repair/cache.h"

typedef struct {
    cw_driver driver;
    const char *libcuda; // gets loaded, if its linker is needed; NULL if the GPU is elsewhere
    cw_strings objects;  // the program's libraries, among which may be a compiler
    cw_cache cache;
    bool may_leave_ptx, only_translate; // see cw_build_order
    // If set, only the kernels with these mangled names are translated, and all the variables. PTX is
    // compiled whole.
    const cw_map *kernels;
    bool keeps_hollow; // see cw_selection
    // If set, a translation may hold stubs, for which the caller turns to cw_repair_kernel. It names a range
    // of a part by its content, so that what is cached need not be fetched. NULL if the range cannot be read.
    const char *(*digest)(cw_arena *arena, const cw_source *part, uint64_t offset, uint64_t size);
    // The module is not in the cache, so the caller will wait. May be NULL.
    void (*compiling)(const void *context, int sm);
    const void *context;
} cw_repair_setting;

// Fills in the order's `toolkit_paths` if they are needed.
cw_built cw_recall_or_build(cw_arena *arena, cw_build_order *order, const cw_repair_setting *setting);

#endif
