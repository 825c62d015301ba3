// The compilers that can turn PTX into a cubin: the driver's linker, ptxas and nvJitLink.
#ifndef CW_REPAIR_COMPILER_H
#define CW_REPAIR_COMPILER_H

#include "model/module.h"

// Those of a build's ptxas options that bear on whether its kernels launch and what they compute.
typedef struct {
    int max_registers;      // 0 for no limit
    int optimisation;       // -1 if not given
    const char *load_cache; // "cg", "ca" or NULL
    bool no_fma;
} cw_ptx_options;

typedef struct {
    cw_image_kind kind; // PTX, which has a NUL behind it, or a relocatable cubin
    cw_slice bytes;
    cw_ptx_options options;
} cw_unit;

typedef struct {
    int sm;
    bool arch_specific;
    bool relocatable; // the units were compiled for a device link
    bool is_urgent;   // a program waits for all its kernels, so it may take several processors
    CW_VEC(cw_unit) units;
} cw_compile_job;

typedef struct {
    uint8_t *cubin; // NULL on failure
    size_t size;
    const char *log;
    size_t unit;   // that the log is about; SIZE_MAX if it is about the link
    bool rejected; // the code is at fault, so that trying again would not help
    bool crashed;  // the compiler is, or it ran out of memory
} cw_compiled;

typedef struct cw_ptx_compiler {
    const char *name;
    const char *path;
    int cuda; // its version
    cw_compiled (*compile)(cw_arena *arena, const struct cw_ptx_compiler *self, const cw_compile_job *job);
    const uint8_t *device_uuid; // for the driver: the GPU that the program uses
    // The others compile for a link, which costs registers and merged loads even where there is nothing to
    // link.
    bool whole_program;
} cw_ptx_compiler;
typedef CW_VEC(cw_ptx_compiler) cw_ptx_compilers;

// NVIDIA's compilers catch some of their own faults, and word them like errors in the code.
bool cw_log_tells_of_crash(const char *log);
// Loads the libcuda at `self->path`, and holds a context on the GPU while it compiles. Fails if the path is
// NULL.
cw_compiled cw_compile_with_driver(cw_arena *arena, const cw_ptx_compiler *self, const cw_compile_job *job);
// The real path of the first ptxas on PATH, or NULL.
const char *cw_find_chosen_ptxas(cw_arena *arena);
// The real paths of each ptxas and nvJitLink that the environment or the loaded `objects` lead to.
cw_strings cw_find_toolkit_compilers(cw_arena *arena, cw_strings objects, int driver_cuda);
// Asks them for their versions, and keeps those whose output the driver can load, the newest first.
cw_ptx_compilers cw_open_toolkit_compilers(cw_arena *arena, cw_strings paths, int driver_cuda);

#endif
