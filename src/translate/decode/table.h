// The rows of data/instructions.tsv, whose head explains them.
#ifndef CW_TRANSLATE_DECODE_TABLE_H
#define CW_TRANSLATE_DECODE_TABLE_H

#include "base/str.h"

// From Volta on, PTX has a model of memory, and the threads of a warp are scheduled independently.
enum { CW_VOLTA = 70, CW_AMPERE = 80, CW_ADA = 89, CW_HOPPER = 90 };

// clang-format off
#define CW_OPERATIONS(X) \
    X(move) X(test_uniform) X(select) X(special) X(pack_predicates) X(unpack_predicates) X(add) \
    X(shift_add) X(multiply) X(multiply_wide) X(multiply_high) X(compare) X(extreme) X(absolute) \
    X(difference) X(byte_difference) X(dot_product) X(saturate) X(pack_integers) X(pack_bytes) X(logic) X(predicate_logic) X(shift) \
    X(permute) X(extend) X(mask) X(find_bit) X(count_bits) X(reverse_bits) X(float_add) \
    X(float_multiply) X(float_fma) X(float_extreme) X(float_compare) X(float_set) X(check_division) \
    X(approximate) X(approximate_half) X(double_add) X(double_multiply) X(double_fma) X(double_compare) \
    X(double_order) X(convert) X(to_integer) X(from_integer) X(round) X(pack_halves) X(merge_half) X(half_add) \
    X(half_multiply) X(half_fma) X(half_extreme) X(half_set) X(half_compare) X(load_constant) \
    X(load_global) X(store_global) X(load_generic) X(store_generic) X(load_shared) X(store_shared) \
    X(load_local) X(store_local) X(test_space) X(fence) X(acquire) X(nothing) X(reduce_global) \
    X(atomic_global) X(atomic_generic) X(atomic_shared) X(count_shared) X(try_shared) X(texture) \
    X(shuffle) X(vote) X(match) X(reduce_warp) X(gather) X(pause) X(save_group) X(restore_group) \
    X(leave_group) X(barrier) X(barrier_result) X(sleep) X(branch) X(branch_together) X(diverge) X(jump) X(call) X(return) \
    X(own_address) X(exit) X(trap) X(lanes_add) X(lanes_extreme) X(lanes_add_extreme) X(round_to_tf32) \
    X(pack_eights) X(unpack_eights) X(matrix_product) X(load_matrices) X(store_matrices) X(transpose) X(copy) \
    X(commit_copies) X(wait) X(begin_collective) X(end_collective) X(bulk_load) X(bulk_store) X(tile_load) \
    X(tile_store) X(verbatim) X(count_arrival) X(count_copies) X(arrive_for_copies) X(start_barrier) X(arrive) \
    X(test_phase) X(end_barrier) X(elect) X(meet_cluster) X(next_turn)
// clang-format on

#define CW_OPERATION_ENUM(name) CW_OP_##name,
typedef enum { CW_OPERATIONS(CW_OPERATION_ENUM) } cw_operation;

// What a modifier decides. Hints come last, as a row may have several.
typedef enum {
    CW_MOD_MODE,
    CW_MOD_TYPE,
    CW_MOD_FROM,
    CW_MOD_SECOND,
    CW_MOD_SIGNED,
    CW_MOD_WIDE,
    CW_MOD_HIGH,
    CW_MOD_WRAP,
    CW_MOD_COMPARE,
    CW_MOD_LOGIC,
    CW_MOD_ROUND,
    CW_MOD_FTZ,
    CW_MOD_SAT,
    CW_MOD_RELU,
    CW_MOD_NAN,
    CW_MOD_SIZE,
    CW_MOD_ORDER,
    CW_MOD_CACHE,
    CW_MOD_STRIDE,
    CW_MOD_DESCRIPTOR,
    CW_MOD_HINT
} cw_modifier_role;

enum { CW_MOST_OPERANDS = 8, CW_MOST_CHOICES = 32, CW_OPCODES = 512 };

// One or two runs of bits that make a number. The first is its low part.
typedef struct {
    uint8_t at, count, next_at, next_count;
} cw_bit_range;

typedef struct {
    const char *sass; // NULL if the value is not allowed
    const char *ptx;  // with its dot, or empty
} cw_choice;

typedef struct {
    cw_modifier_role role;
    cw_bit_range bits;
    cw_choice choices[CW_MOST_CHOICES];
} cw_modifier;

typedef struct {
    char letter;
    char sign; // '!', '-', '~' or 0
    char part; // 'h', 'p' or 0
    bool absolute, optional;
    cw_bit_range bits;
} cw_operand_form;

typedef struct cw_form {
    const char *name;
    cw_operation operation;
    uint8_t shapes; // a bit for each
    bool uniform;
    uint64_t fixed_mask[2], fixed[2];
    CW_VEC(const cw_modifier *) modifiers;
    const cw_modifier *by_role[CW_MOD_HINT + 1];
    cw_operand_form operands[CW_MOST_OPERANDS];
    size_t operand_count;
    struct cw_form *next; // with the same opcode
} cw_form;

typedef struct {
    cw_form *by_opcode[CW_OPCODES];
} cw_forms;

// The rows that hold for an architecture; all rows for CW_UNKNOWN.
const cw_forms *cw_forms_for(cw_arena *arena, int sm);

#endif
