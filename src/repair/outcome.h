// What came of one repair. It is stored beside the cubin in the cache, and told to `run` as a line of JSON.
#ifndef CW_REPAIR_OUTCOME_H
#define CW_REPAIR_OUTCOME_H

#include "model/module.h"

enum { CW_MOST_LOST = 100 };

typedef struct {
    const char *name;   // mangled
    const char *reason; // in the compiler's or the translator's words
} cw_lost_kernel;

typedef struct {
    cw_image source, target;     // the PTX as it was, and as it was compiled
    const char *compiler;        // NULL if the result is PTX
    int toolkit;                 // the compiler's CUDA version
    const char *refusal;         // why the module is left as it is, or NULL
    CW_VEC(cw_lost_kernel) lost; // those that are rejected; may be only the first of `lost_count`
    size_t lost_count;
    bool translated;        // `source` is machine code, of which the PTX was made
    size_t kernel_count;    // in that, the lost ones included
    size_t deferred_count;  // of those, how many wait for their first use
    bool hollow;            // the refusal is that `kernel` has no body
    bool by_nvidia;         // the refusal is that the code is NVIDIA's own
    bool dynamic_shared;    // it sizes shared memory at launch
    bool needlessly_linked; // see cw_ptx_compiler.whole_program
    // The occasion, which the cache does not hold.
    const char *key;    // equal for one module and GPU in any process
    const char *file;   // NULL for an image made at run time
    const char *kernel; // set if this is about the first use of one kernel, and not about a module
    const char *gpu_name;
    int sm;
    bool cached;
    int milliseconds;
    // Or else `file` was told that the GPU is this one.
    int reported_sm;
    // Or else a variable was changed. A NULL value means unset.
    const char *variable, *before, *after, *why;
} cw_repair_outcome;
typedef CW_VEC(cw_repair_outcome) cw_repair_outcomes;

// Ends with a newline, and holds no other.
const char *cw_repair_outcome_line(cw_arena *arena, const cw_repair_outcome *outcome);
bool cw_repair_outcome_parse(cw_arena *arena, cw_slice line, cw_repair_outcome *outcome);

#endif
