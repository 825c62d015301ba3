// One kernel on its way through the passes: what each of them leaves for the next.
#ifndef CW_TRANSLATE_KERNEL_H
#define CW_TRANSLATE_KERNEL_H

#include "translate/decode/decode.h"
#include "translate/ir.h"
#include "translate/object.h"

// What the kernels of a cubin share.
typedef struct {
    cw_object object;
    const cw_forms *forms;
    struct cw_code **code; // for each part, while a kernel uses it
    int64_t work_left;     // bounds the time for the whole cubin
} cw_unit;

typedef struct {
    uint32_t offset, size; // from the first parameter
    uint32_t alignment;    // which gives it that offset
} cw_parameter;

// A section of code, decoded.
typedef struct cw_code {
    const cw_part *part;
    cw_instruction *instructions;
    struct cw_spot *spots; // one for each instruction
    size_t count;
} cw_code;

typedef struct cw_spot {
    bool starts_block;
    bool cooperative; // see CW_ATTRIBUTE_COOPERATIVE
    cw_slice targets; // of an indirect jump, as 32-bit offsets
    // Only for finding the control flow.
    struct cw_copy *copy, *copy_from_here;
    struct cw_basic_block *block;
} cw_spot;

typedef struct {
    struct cw_basic_block *to; // NULL if no code is there
    uint32_t address;          // where an indirect jump must point to come here; 0 if the edge is not one
    // Lifting sets these. The first edge whose condition holds is taken.
    cw_value condition;
    bool open; // it may be taken
} cw_edge;

typedef struct {
    cw_value value;
    unsigned slot;
} cw_phi;

// Instructions that run one after the other. Those of a subroutine are in one block for each call of it.
typedef struct cw_basic_block {
    const cw_code *code;
    size_t first, count;
    bool in_subroutine, in_intrinsic; // the second: in one of the compiler's own
    size_t number;                    // in the kernel's order
    CW_VEC(cw_edge) edges; // the last is the way on, for threads that the block's last instruction skips
    CW_VEC(struct cw_basic_block *) sources;

    // Lifting sets the rest.
    bool reached, reached_from_behind;
    CW_VEC(cw_phi) phis;
    cw_value *entry, *exit; // what each slot holds; `entry` only at the head of a loop
    bool *changing;         // at the head of a loop: the slots that it changes
    size_t first_statement, end_statement;
    cw_value table_index; // if set, picks among the edges that have an address
    cw_value group;       // the threads that leave it together
} cw_basic_block;

typedef struct {
    cw_arena *arena;
    cw_unit *unit;
    const cw_symbol *symbol;
    int number;          // among the kernels of the cubin
    const char *refusal; // NULL while all is well

    CW_VEC(cw_parameter) parameters;
    uint32_t parameter_size;
    bool parameters_move; // their distances depend on where the GPU puts the first
    uint32_t shared_size;
    uint32_t threads[3];
    unsigned most_registers;  // if that is to be fewer than `threads` allow; else 0
    unsigned usual_registers; // for a compiler that does not weigh them itself
    bool threads_required;    // exactly `threads`, and not at most

    CW_VEC(cw_basic_block *) blocks; // each after one that leads to it
    CW_VEC(cw_code *) code;
    unsigned registers; // more than any that is used
    bool recursive;     // or, for another reason, of unknown depth
    uint32_t stack;

    cw_ir ir;
    int version;     // of PTX, if it needs a newer one than its target does
    bool releases;   // it has a fence, so a load from shared memory may have been one that acquires
    bool in_cluster; // other blocks may write to its shared memory at any time
    bool has_collectives, uses_literals;
    bool shares_variables; // it names one of the module's that is no private constant
} cw_kernel;

// Keeps the first reason, and returns false.
bool cw_refuse(cw_kernel *kernel, const char *format, ...) CW_PRINTF(2);
// Takes from the time that the cubin may cost, and refuses the kernel if there is no more.
bool cw_spend(cw_kernel *kernel, size_t work);

// The passes, in order.
bool cw_read_signature(cw_kernel *kernel);
bool cw_find_flow(cw_kernel *kernel);
bool cw_lift(cw_kernel *kernel);
bool cw_find_whole_warps(cw_kernel *kernel);
bool cw_find_quiet_phases(cw_kernel *kernel);
bool cw_prune(cw_kernel *kernel);
void cw_emit_kernel(const cw_kernel *kernel, cw_text *ptx);

// After pruning: whether it takes parameters, but reads none, and at most prints.
bool cw_is_hollow(const cw_kernel *kernel);
void cw_emit_stub(const cw_kernel *kernel, cw_text *ptx);

#endif
