// From a module's PTX to a cubin for one GPU, or to the reason why there can be none.
#ifndef CW_REPAIR_BUILD_H
#define CW_REPAIR_BUILD_H

#include "repair/input.h"
#include "repair/outcome.h"
#include "translate/translate.h"

typedef struct {
    cw_packed_units units; // one, or the inputs of a device link; a lone cubin is to be translated
    bool relocatable;
    bool translated; // the unit is the translator's PTX
    int sm;
    cw_ptx_compiler driver;
    const char *chosen_ptxas; // goes ahead of the driver if it is as new; may be NULL
    cw_strings toolkit_paths; // for when neither does
    bool may_leave_ptx;       // for the driver to compile as it loads, if no compiler is at hand
    bool only_translate;      // stop at the translator's PTX
    cw_selection selection;   // of what is translated
    // If set, the one unit is an image of this input that has not been fetched, and the digest stands for it.
    const cw_repair_input *unread;
    const char *digest;

    cw_ptx_compilers (*open_toolkit)(cw_arena *arena, cw_strings paths, int driver_cuda);
} cw_build_order;

typedef struct {
    cw_repair_outcome outcome;
    cw_slice cubin;      // empty if the outcome is a refusal, or has no compiler
    cw_slice ptx;        // in that second case; it is as the outcome's `target` says
    const char *options; // for compiling that
    cw_slice stubs;      // the names of the cubin's kernels that only trap, each with its NUL
    bool is_final;       // the same compilers would come to the same end again
    bool at_first_try;   // so `toolkit_paths` had no bearing
} cw_built;

cw_built cw_repair_build(cw_arena *arena, const cw_build_order *order);

#endif
