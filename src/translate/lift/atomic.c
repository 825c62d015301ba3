// Atomic operations.
#include <string.h>

#include "translate/lift/lifter.h"

enum { FIRST_WITH_SCOPES = 60 };

static const char *atomic_scope(cw_lifter *l, bool reads)
{
    const char *scope = l->instruction->form->by_role[CW_MOD_ORDER] ? cw_ptx(l, CW_MOD_ORDER) : ".cta";
    cw_mod(l, CW_MOD_CACHE);
    if (!*scope || cw_equal(scope, ".nc"))
        cw_unsupported(l, "without a scope");
    if (cw_virtual_sm(l) >= CW_VOLTA)
        return cw_ordering(l, scope,
                           reads && (l->kernel->releases || l->instruction->form->by_role[CW_MOD_ORDER]));
    if (cw_equal(scope, ".sys"))
        cw_require(l, FIRST_WITH_SCOPES);
    return cw_virtual_sm(l) >= FIRST_WITH_SCOPES ? scope : "";
}

enum { ADD, MIN, MAX, INC, DEC, AND, OR, XOR, EXCH };

static bool is_wide(cw_lifter *l)
{
    return strstr(cw_ptx(l, CW_MOD_TYPE), "64");
}

static const char *atomic_type(cw_lifter *l, unsigned operation)
{
    const char *type = cw_ptx(l, CW_MOD_TYPE);
    bool is_float = strchr(type, 'f'), wide = is_wide(l);
    if ((is_float && operation != ADD) || ((operation == INC || operation == DEC) && !cw_equal(type, ".u32")))
        cw_unsupported(l, "on a type that PTX lacks for it");
    cw_require(l, strstr(type, "bf16")                  ? CW_HOPPER
                  : is_float && !cw_equal(type, ".f32") ? FIRST_WITH_SCOPES
                                                        : 0);
    if (operation >= AND)
        return wide ? ".b64" : ".b32";
    return operation == ADD && wide && !is_float ? ".u64" : type;
}

static cw_value atomic_operand(cw_lifter *l, const cw_operand *operand)
{
    return cw_in_register(l, is_wide(l) ? cw_word64(l, operand) : cw_word(l, operand, 0));
}

// False if the operands are no vectors. `result` may be NULL.
static bool vector_atomic(cw_lifter *l, cw_access at, const cw_operand *data, const cw_operand *result)
{
    const char *type = cw_ptx(l, CW_MOD_TYPE), *vector = strstr(type, ".v");
    if (!vector)
        return false;
    unsigned count = (unsigned)(vector[2] - '0');
    cw_value words[4], old[4];
    cw_require(l, CW_HOPPER);
    cw_require_version(l, 8, 1);
    cw_read_words(l, data, words, count);
    cw_outputs(l, old, count, true);
    cw_perform(l, CW_EFFECT, "atom%s%s%s%s {%O}, [%v+%d], {%V}", atomic_scope(l, result), at.space,
               cw_ptx(l, CW_MOD_MODE), type, old, count, at.base, at.offset, words, count);
    if (result)
        cw_write_words(l, result, old, count);
    return true;
}

// `data` is one operand, or the two of a compare-and-swap. Gives the old value if that is `wanted`.
static cw_value atomic(cw_lifter *l, cw_access at, const cw_operand *data, bool wanted)
{
    cw_statement_kind kind = cw_equal(at.space, ".global") ? CW_EFFECT : CW_SHARED_STORE;
    bool swaps = data[1].kind != CW_ARG_NONE;
    unsigned operation = swaps ? EXCH : cw_mod(l, CW_MOD_MODE);
    const char *scope = atomic_scope(l, wanted), *name = swaps ? ".cas" : cw_ptx(l, CW_MOD_MODE),
               *type = atomic_type(l, operation);
    cw_value value = atomic_operand(l, &data[0]), other = swaps ? atomic_operand(l, &data[1]) : CW_UNDEFINED;
    if (!wanted && operation != EXCH) {
        cw_perform(l, kind, "red%s%s%s%s [%v+%d], %v", scope, at.space, name, type, at.base, at.offset,
                   value);
        return CW_ZERO;
    }
    cw_value old = cw_output(l, cw_info(l, value)->width, true);
    cw_perform(l, kind, swaps ? "atom%s%s%s%s %o, [%v+%d], %v, %v" : "atom%s%s%s%s %o, [%v+%d], %v", scope,
               at.space, name, type, old, at.base, at.offset, value, other);
    return old;
}

// Compilers write RED only for global addresses, and ATOM for generic ones.
void cw_lift_reduce_global(cw_lifter *l)
{
    cw_access at = cw_long_address(l, ".global", &l->arg[0]);
    if (!vector_atomic(l, at, &l->arg[1], NULL))
        atomic(l, at, &l->arg[1], false);
}

// The predicate says that the hardware could do it, and a loop follows for when it could not. PTX always can.
static void atomic_long(cw_lifter *l, const char *space)
{
    const cw_operand *arg = l->arg;
    cw_access at = cw_long_address(l, space, &arg[2]);
    if (!vector_atomic(l, at, &arg[3], &arg[1]))
        cw_write(l, &arg[1], atomic(l, at, &arg[3], !cw_is_discarded(&arg[1])));
    cw_write(l, &arg[0], CW_ALWAYS);
}

void cw_lift_atomic_global(cw_lifter *l)
{
    atomic_long(l, ".global");
}

void cw_lift_atomic_generic(cw_lifter *l)
{
    atomic_long(l, "");
}

void cw_lift_atomic_shared(cw_lifter *l)
{
    cw_write(l, &l->arg[0],
             atomic(l, cw_shared_address(l, &l->arg[1]), &l->arg[2], !cw_is_discarded(&l->arg[0])));
}

void cw_lift_count_shared(cw_lifter *l)
{
    cw_access at = cw_shared_address(l, &l->arg[1]);
    cw_perform(l, CW_SHARED_STORE, "red%s.shared.add.u32 [%v+%d], 1", atomic_scope(l, false), at.base,
               at.offset);
}

static bool same_operand(const cw_operand *a, const cw_operand *b)
{
    return a->kind == b->kind && a->number == b->number && a->uniform == b->uniform && a->value == b->value &&
           a->sign == b->sign && a->absolute == b->absolute;
}

static bool is_unguarded(const cw_instruction *instruction, cw_operation operation)
{
    return instruction->form && instruction->form->operation == operation &&
           cw_is_fixed(&instruction->guard, true);
}

// Shared memory cannot add floats, so compilers write a loop that loads, adds and tries to swap. Gives the
// addend if the instruction at hand ends such a loop's body, else NULL.
static const cw_operand *addend_of_loop(cw_lifter *l, bool wide)
{
    const cw_instruction *swap = l->instruction, *first = l->block->code->instructions + l->block->first;
    const cw_operand *arg = l->arg;
    if (swap - first < 2 || l->guard != CW_ALWAYS || l->block->edges.items[0].to != l->block)
        return NULL;
    const cw_instruction *load = swap - 2, *add = swap - 1;
    if (!is_unguarded(load, CW_OP_load_shared) ||
        !is_unguarded(add, wide ? CW_OP_double_add : CW_OP_float_add) ||
        !same_operand(&load->operands[0], &arg[2]) || !same_operand(&load->operands[1], &arg[1]) ||
        !same_operand(&add->operands[0], &arg[3]) || !same_operand(&arg[0], &arg[3]))
        return NULL;
    CW_EACH(modifier, add->form->modifiers)
        if (cw_modifier_value(add, *modifier))
            return NULL;
    for (int i = 1; i < 3; i++) {
        const cw_operand *addend = &add->operands[3 - i];
        bool changed = addend->kind == CW_ARG_REGISTER &&
                       (addend->number == arg[2].number || addend->number == arg[3].number);
        if (same_operand(&add->operands[i], &arg[2]) && !changed)
            return addend;
    }
    return NULL;
}

// The result is 1 for success, as wide as the value.
void cw_lift_try_shared(cw_lifter *l)
{
    bool wide = is_wide(l);
    const cw_operand *addend = addend_of_loop(l, wide);
    cw_access at = cw_shared_address(l, &l->arg[1]);
    cw_value swapped = CW_ALWAYS;
    if (addend && (!wide || cw_virtual_sm(l) >= FIRST_WITH_SCOPES)) {
        // The new compiler writes the same loop. One with atom.cas would be several times slower under
        // contention.
        cw_value value = cw_in_register(l, wide ? cw_double(l, addend) : cw_float(l, addend));
        cw_value old = cw_output(l, wide ? CW_B64 : CW_B32, true);
        cw_perform(l, CW_SHARED_STORE, "atom%s.shared.add.f%d %o, [%v+%d], %v", atomic_scope(l, true),
                   wide ? 64 : 32, old, at.base, at.offset, value);
        cw_write(l, &l->arg[2], old);
    } else {
        cw_value expected = atomic_operand(l, &l->arg[2]), old = atomic(l, at, &l->arg[2], true);
        swapped = cw_compute(l, CW_BIT, "setp.eq.b%d %r, %v, %v", wide ? 64 : 32, old, expected);
    }
    cw_write_word(l, &l->arg[0], 0, cw_either(l, swapped, cw_number(l, 1), CW_ZERO));
    if (wide)
        cw_write_word(l, &l->arg[0], 1, CW_ZERO);
}
