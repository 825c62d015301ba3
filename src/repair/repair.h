// A module in, one that fits out: its PTX is retargeted or its machine code translated, and the result is
// compiled and cached. Calls may come from several threads, each with an arena and sources of its own.
#ifndef CW_REPAIR_REPAIR_H
#define CW_REPAIR_REPAIR_H

#include "repair/recall.h"

// What the driver is given for one load.
typedef struct {
    cw_repair_input *parts; // the image, then the inputs of its device link
    size_t count;
    const char *file;    // that holds it; NULL for an image made at run time
    const char *library; // of NVIDIA's, if the caller knows the module to be linked in from one
} cw_repair_module;

typedef struct {
    int sm;
    const char *name;    // may be NULL
    const uint8_t *uuid; // of the GPU on which the driver's linker should work; NULL for any of this kind
} cw_repair_gpu;
typedef CW_VEC(cw_repair_gpu) cw_repair_gpus;

typedef struct {
    cw_slice replacement;        // a cubin or a container; empty if the module stays as it is
    cw_repair_outcomes outcomes; // one for each GPU on which it failed
    cw_slice stubs;              // see cw_built
} cw_repaired;

// Reads only headers. False if a part is no sound container, PTX or cubin.
bool cw_repair_open(cw_arena *arena, const cw_source *parts, size_t count, const char *file,
                    cw_repair_module *module);
bool cw_repair_fails_on(const cw_repair_module *module, int sm, const cw_driver *driver);
// Whether it does, and has code to start from.
bool cw_repair_is_worth_trying(const cw_repair_module *module, int sm, const cw_driver *driver);
// New code for one GPU, or the reason why there can be none.
cw_built cw_repair_for(cw_arena *arena, const cw_repair_module *module, const cw_repair_gpu *gpu,
                       const cw_repair_setting *setting);
// The one kernel that a stub stands for, in a module of its own. The setting must have a `digest`.
cw_built cw_repair_kernel(cw_arena *arena, const cw_repair_module *module, const char *name,
                          const cw_repair_gpu *gpu, const cw_repair_setting *setting);
// One image for all the GPUs of a machine, of which each is of another kind. None of them runs less of it
// than before.
cw_repaired cw_repair(cw_arena *arena, const cw_repair_module *module, cw_repair_gpus gpus,
                      const cw_repair_setting *setting);
// For bare PTX that a program links by itself, where no architecture can be restored: the same with a version
// that the driver knows. Without an outcome if that would not do.
cw_repaired cw_repair_version(cw_arena *arena, const cw_repair_module *module, const cw_repair_gpu *gpu,
                              const cw_driver *driver);

#endif
