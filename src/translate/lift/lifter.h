// What the functions that give each instruction its meaning have to work with.
#ifndef CW_TRANSLATE_LIFT_LIFTER_H
#define CW_TRANSLATE_LIFT_LIFTER_H

#include "base/version.h"
#include "translate/kernel.h"

// A thread's state is a row of slots, each of which holds a value.
enum {
    CW_SLOT_PREDICATES = 0,
    CW_SLOT_UNIFORM_PREDICATES = 8,
    CW_SLOT_BARRIER_VOTE = 16, // the last that is a predicate
    CW_SLOT_BARRIER_COUNT,
    CW_SLOT_GROUP,   // the threads that run together
    CW_SLOT_ORDERED, // CW_ONES after a WARPSYNC, and CW_FENCED after a fence, until the next access to memory
    CW_SLOT_OUTER_GROUP, // the group before a WARPSYNC.COLLECTIVE
    CW_SLOT_COPYING,     // set while a group of asynchronous copies may be under way
    CW_SLOT_MISCOUNTED,  // set if other instructions have counted in its scoreboard since
    CW_SLOT_BARRIERS,    // the group that each convergence barrier restores
    CW_SLOT_UNIFORMS = CW_SLOT_BARRIERS + 16,
    CW_SLOT_REGISTERS = CW_SLOT_UNIFORMS + 64
};
enum { CW_FENCED = 1 };

// An addend. '-' adds 2^32 - value, and '~' adds 2^32 - 1 - value.
typedef struct {
    cw_value value;
    char sign;
} cw_term;

// The low half of a long addition.
typedef struct {
    cw_term terms[3];
    size_t count;
    cw_value sum;
    const cw_operand *destination;
} cw_low_sum;

typedef struct {
    cw_kernel *kernel;
    cw_ir *ir;
    size_t slot_count;
    bool system_wide, opens_shared_window; // facts about the whole kernel
    unsigned broken_barriers;              // a bit for each that may have lost threads anywhere
    unsigned copy_scoreboards;             // a bit for each that counts groups of asynchronous copies
    CW_VEC(cw_low_sum) sums;
    cw_value shared_base; // made once, as the compiler would work it out anew at each place

    cw_basic_block *block;
    cw_value *slots;
    bool in_collective; // between WARPSYNC.COLLECTIVE and its end

    const cw_instruction *instruction;
    const cw_operand *arg; // its operands
    cw_value guard;
    size_t first_statement;
    const cw_relocation *relocation; // may be NULL
    bool relocation_used;
    unsigned asked; // a bit for each role of modifier that was looked at
} cw_lifter;

#define CW_DECLARE_OPERATION(name) void cw_lift_##name(cw_lifter *l);
CW_OPERATIONS(CW_DECLARE_OPERATION)

static inline int cw_virtual_sm(const cw_lifter *l)
{
    return l->kernel->unit->object.virtual_sm;
}

static inline int cw_machine_sm(const cw_lifter *l)
{
    return l->kernel->unit->object.sm;
}

// Raises the PTX's `.version` to at least this.
static inline void cw_require_version(cw_lifter *l, int major, int minor)
{
    l->kernel->version = CW_MAX(l->kernel->version, CW_VERSION(major, minor));
}

// values.c: making values. Formats are those of cw_ir_statement.

// Goes stale when a value is added.
static inline cw_value_info *cw_info(const cw_lifter *l, cw_value value)
{
    return &l->ir->values.items[value];
}

static inline bool cw_is(const cw_lifter *l, cw_value value, cw_derivation origin)
{
    return cw_info(l, value)->origin == origin;
}

cw_value cw_number(cw_lifter *l, uint32_t number);
cw_value cw_number64(cw_lifter *l, uint64_t number);
bool cw_is_number(const cw_lifter *l, cw_value value, uint64_t number);
bool cw_same(const cw_lifter *l, cw_value a, cw_value b);
// A statement without effects, which runs whatever the guard is.
cw_value cw_compute(cw_lifter *l, cw_width width, const char *format, ...);
// A statement that runs under the guard. Its outputs come from cw_output.
void cw_perform(cw_lifter *l, cw_statement_kind kind, const char *format, ...);
void cw_trap_if(cw_lifter *l, cw_value condition);
cw_value cw_output(cw_lifter *l, cw_width width, bool varies);
void cw_outputs(cw_lifter *l, cw_value *words, unsigned count, bool varies);
cw_value cw_tag(cw_lifter *l, cw_value value, cw_derivation origin, cw_value a, cw_value b, uint64_t number);
cw_value cw_varying(cw_lifter *l, cw_value value);
cw_value cw_forbidden(cw_lifter *l, cw_width width, const char *reason);
// For places where PTX takes no constant.
cw_value cw_in_register(cw_lifter *l, cw_value value);
cw_value cw_not(cw_lifter *l, cw_value predicate);
cw_value cw_and(cw_lifter *l, cw_value a, cw_value b);
cw_value cw_or(cw_lifter *l, cw_value a, cw_value b);
cw_value cw_either(cw_lifter *l, cw_value predicate, cw_value yes, cw_value no);
// What the value is for threads in which the predicate is `truth`.
cw_value cw_given(const cw_lifter *l, cw_value value, cw_value predicate, bool truth);
void cw_split_pair(cw_lifter *l, cw_value pair, cw_value *low, cw_value *high);
cw_value cw_high_word(cw_lifter *l, cw_value pair);
// Whether cw_pair has something better for them than putting them side by side.
bool cw_belong_together(const cw_lifter *l, cw_value low, cw_value high);
cw_value cw_pair(cw_lifter *l, cw_value low, cw_value high);
cw_value cw_half_word(cw_lifter *l, cw_value word, bool high);
cw_value cw_sign_word(cw_lifter *l, cw_value word);
cw_value cw_shift_left(cw_lifter *l, cw_value word, cw_value by);
// The high word of {low, high} shifted left by at most 32.
cw_value cw_funnel_left(cw_lifter *l, cw_value low, cw_value high, cw_value by);

// constants.c: the constant banks, and addresses that the loader would have filled in.

cw_value cw_constant_word(cw_lifter *l, unsigned bank, uint32_t offset);
cw_value cw_relocated(cw_lifter *l, const cw_relocation *relocation, bool high);
// Whether there are __constant__ variables, and few enough to spend statements on each.
bool cw_can_list_constants(cw_lifter *l);
// Where the kernel's offsets into shared memory start.
cw_value cw_shared_base(cw_lifter *l);
// The high word of the generic addresses of shared memory, for code from sm_90.
cw_value cw_shared_window(cw_lifter *l);
cw_value cw_cluster_rank(cw_lifter *l);
cw_value cw_stack_bottom(cw_lifter *l);

// operands.c: the instruction at hand. Read all operands before writing any.

unsigned cw_mod(cw_lifter *l, cw_modifier_role role);
// The modifier in PTX, with its dot; empty if the form has none.
const char *cw_ptx(cw_lifter *l, cw_modifier_role role);
// Refuses the kernel for the instruction at hand. `how` follows its name.
void cw_unsupported(cw_lifter *l, const char *how);
// Refuses the kernel if its virtual architecture is below this one.
void cw_require(cw_lifter *l, int sm);
// For what came with sm_90 and PTX 8.0.
void cw_require_hopper(cw_lifter *l);
bool cw_is_discarded(const cw_operand *operand);
cw_value cw_slot(const cw_lifter *l, size_t slot);
void cw_set_slot(cw_lifter *l, size_t slot, cw_value value);
// The operand, or one of the words that follow it, without its signs.
cw_value cw_word(cw_lifter *l, const cw_operand *operand, unsigned index);
cw_value cw_word64(cw_lifter *l, const cw_operand *operand);
// For places where PTX takes no constant.
void cw_read_words(cw_lifter *l, const cw_operand *operand, cw_value *words, unsigned count);
// With their signs.
cw_value cw_truth(cw_lifter *l, const cw_operand *operand);
cw_value cw_integer(cw_lifter *l, const cw_operand *operand);
cw_value cw_float(cw_lifter *l, const cw_operand *operand);
cw_value cw_double(cw_lifter *l, const cw_operand *operand);
cw_value cw_half(cw_lifter *l, const cw_operand *operand);
// A float or a double, with the operand's signs.
cw_value cw_signed_float(cw_lifter *l, const cw_operand *operand, cw_value value);
void cw_write_word(cw_lifter *l, const cw_operand *operand, unsigned index, cw_value value);
void cw_write_words(cw_lifter *l, const cw_operand *operand, const cw_value *words, unsigned count);
// A predicate, a word or a pair; 16 bits are widened with zeros.
void cw_write(cw_lifter *l, const cw_operand *operand, cw_value value);
// Combines a comparison with a predicate operand, by the modifier for that.
cw_value cw_combine(cw_lifter *l, cw_value comparison, const cw_operand *other);
// Ends a *SETP: the first two operands get the comparison and its opposite, each combined with the fifth.
void cw_write_comparison(cw_lifter *l, cw_value comparison);
// "min" or "max" of words or floats.
cw_value cw_bound(cw_lifter *l, const char *operation, const char *suffix, cw_value a, cw_value b);
// "min" if the predicate operand holds, else "max".
cw_value cw_extreme(cw_lifter *l, const char *suffix, cw_value a, cw_value b, const cw_operand *least);
// For floats: PTX has XORSIGN only together with the absolute values, which this then takes off the operands.
void cw_check_extreme(cw_lifter *l, cw_operand *a, cw_operand *b);
typedef cw_value (*cw_reader)(cw_lifter *l, const cw_operand *operand);
// For an instruction that is one of PTX: the first operand gets the result for the others, which are up to
// three.
void cw_apply(cw_lifter *l, cw_reader read, const char *operation, const char *modifiers, const char *type);
// Three modifiers in PTX, one after the other.
const char *cw_joined(cw_lifter *l, cw_modifier_role first, cw_modifier_role second, cw_modifier_role third);

// memory.c

typedef struct {
    const char *space; // with its dot; empty for a generic address
    cw_value base;
    int offset;
} cw_access;

cw_access cw_long_address(cw_lifter *l, const char *space, const cw_operand *memory);
cw_access cw_shared_address(cw_lifter *l, const cw_operand *memory);
// The semantics and the scope of a strong access.
const char *cw_ordering(cw_lifter *l, const char *scope, bool reads);

// copies.c

// Follows the schedule of the instruction at hand, where that is what waits for asynchronous copies.
void cw_follow_scoreboards(cw_lifter *l);

// warp.c

// The threads of `group` that agree with this one on the condition.
cw_value cw_side(cw_lifter *l, cw_value group, cw_value condition);
// The effect of a uniform instruction happens once for all the threads that run it together. Between these
// two, the guard holds for one of them, and the others wait. The second takes what the first gave.
typedef struct {
    cw_value guard, mask;
} cw_once;
cw_once cw_begin_once(cw_lifter *l);
void cw_end_once(cw_lifter *l, cw_once once);

#endif
