#include <string.h>

#include "translate/lift/lifter.h"

enum { NO_SLOT = -1 };

unsigned cw_mod(cw_lifter *l, cw_modifier_role role)
{
    l->asked |= 1U << role;
    return cw_modifier_value(l->instruction, l->instruction->form->by_role[role]);
}

const char *cw_ptx(cw_lifter *l, cw_modifier_role role)
{
    const cw_modifier *modifier = l->instruction->form->by_role[role];
    return modifier ? modifier->choices[cw_mod(l, role)].ptx : "";
}

void cw_unsupported(cw_lifter *l, const char *how)
{
    const char *name = l->instruction->form->name;
    cw_refuse(l->kernel, "it uses %.*s %s", (int)strcspn(name, "/"), name, how);
}

void cw_require(cw_lifter *l, int sm)
{
    if (cw_virtual_sm(l) < sm)
        cw_unsupported(l, "in a form that PTX lacks for its virtual architecture");
}

void cw_require_hopper(cw_lifter *l)
{
    cw_require(l, CW_HOPPER);
    cw_require_version(l, 8, 0);
}

static int slot_of(const cw_operand *operand, unsigned index)
{
    int number = operand->number + (int)index;
    switch (operand->kind) {
    case CW_ARG_REGISTER:
        return number < CW_RZ ? CW_SLOT_REGISTERS + number : NO_SLOT;
    case CW_ARG_UNIFORM:
        return number < CW_URZ ? CW_SLOT_UNIFORMS + number : NO_SLOT;
    case CW_ARG_PREDICATE:
        return number < CW_PT ? CW_SLOT_PREDICATES + number : NO_SLOT;
    case CW_ARG_UNIFORM_PREDICATE:
        return number < CW_PT ? CW_SLOT_UNIFORM_PREDICATES + number : NO_SLOT;
    case CW_ARG_BARRIER:
        return CW_SLOT_BARRIERS + number;
    default:
        return NO_SLOT;
    }
}

bool cw_is_discarded(const cw_operand *operand)
{
    return slot_of(operand, 0) == NO_SLOT;
}

cw_value cw_slot(const cw_lifter *l, size_t slot)
{
    cw_value value = cw_given(l, l->slots[slot], l->guard, true);
    if (value != CW_UNDEFINED)
        return value;
    return slot <= CW_SLOT_BARRIER_VOTE ? CW_NEVER : CW_ZERO;
}

// A guarded write is a choice between the new value and the old. Whoever reads under the same guard gets the
// new one, so that the choice is mostly not needed. A guarded load makes it for free, by starting from the
// old.
void cw_set_slot(cw_lifter *l, size_t slot, cw_value value)
{
    cw_value old = cw_given(l, l->slots[slot], l->guard, false);
    const cw_value_info *info = cw_info(l, value);
    if (old == CW_UNDEFINED && info->origin == CW_IS_LOADED) // no register may stay unset (emit.c)
        old = info->width == CW_BIT ? CW_NEVER : CW_ZERO;
    bool just_loaded =
        info->origin == CW_IS_LOADED && !info->a && info->statement > l->first_statement && old < value;
    if (!just_loaded) {
        l->slots[slot] = cw_either(l, l->guard, value, old);
        return;
    }
    cw_value choice =
        cw_compute(l, info->width, "mov.%s %r, %v", info->width == CW_BIT ? "pred" : "b32", value);
    cw_info(l, choice)->c = old;
    cw_info(l, value)->a = l->slots[slot] = cw_tag(l, choice, CW_IS_CHOICE, l->guard, value, 0);
}

static cw_value immediate(cw_lifter *l, const cw_operand *operand)
{
    const cw_relocation *relocation = l->relocation;
    if (!relocation)
        return cw_number(l, (uint32_t)operand->value);
    if (operand->value || (relocation->kind != CW_LOW_ADDRESS && relocation->kind != CW_HIGH_ADDRESS))
        return cw_forbidden(l, CW_B32, "it has an unknown kind of relocation");
    l->relocation_used = true;
    return cw_relocated(l, relocation, relocation->kind == CW_HIGH_ADDRESS);
}

cw_value cw_word(cw_lifter *l, const cw_operand *operand, unsigned index)
{
    if (operand->kind == CW_ARG_NUMBER)
        return immediate(l, operand);
    if (operand->kind == CW_ARG_CONSTANT)
        return cw_constant_word(l, operand->bank, (uint32_t)operand->value + 4 * index);
    int slot = slot_of(operand, index);
    return slot == NO_SLOT ? CW_ZERO : cw_slot(l, (size_t)slot);
}

cw_value cw_word64(cw_lifter *l, const cw_operand *operand)
{
    if (operand->kind == CW_ARG_NUMBER)
        cw_unsupported(l, "with a 64-bit immediate");
    cw_value low = cw_word(l, operand, 0);
    return cw_pair(l, low, cw_word(l, operand, 1));
}

void cw_read_words(cw_lifter *l, const cw_operand *operand, cw_value *words, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        words[i] = cw_in_register(l, cw_word(l, operand, i));
}

cw_value cw_truth(cw_lifter *l, const cw_operand *operand)
{
    int slot = slot_of(operand, 0);
    cw_value value = slot == NO_SLOT ? CW_ALWAYS : cw_slot(l, (size_t)slot);
    return operand->sign ? cw_not(l, value) : value;
}

cw_value cw_integer(cw_lifter *l, const cw_operand *operand)
{
    cw_value value = cw_word(l, operand, 0);
    if (!operand->sign)
        return value;
    if (cw_is(l, value, CW_IS_CONSTANT))
        return cw_number(l, ~(uint32_t)cw_info(l, value)->number + (operand->sign == '-'));
    return cw_compute(l, CW_B32, "%s %r, %v", operand->sign == '-' ? "neg.s32" : "not.b32", value);
}

cw_value cw_signed_float(cw_lifter *l, const cw_operand *operand, cw_value value)
{
    cw_width width = cw_info(l, value)->width;
    int bits = width == CW_B64 ? 64 : 32;
    if (cw_is(l, value, CW_IS_CONSTANT) && (operand->absolute || operand->sign)) {
        uint64_t sign = (uint64_t)1 << (bits - 1), number = cw_info(l, value)->number;
        number = (operand->absolute ? number & ~sign : number) ^ (operand->sign ? sign : 0);
        return width == CW_B64 ? cw_number64(l, number) : cw_number(l, (uint32_t)number);
    }
    if (operand->absolute)
        value = cw_compute(l, width, "abs.f%d %r, %f", bits, value);
    return operand->sign ? cw_compute(l, width, "neg.f%d %r, %f", bits, value) : value;
}

cw_value cw_float(cw_lifter *l, const cw_operand *operand)
{
    return cw_signed_float(l, operand, cw_word(l, operand, 0));
}

cw_value cw_double(cw_lifter *l, const cw_operand *operand)
{
    if (operand->kind == CW_ARG_NUMBER)
        return cw_number64(l, (uint64_t)operand->value << 32);
    return cw_signed_float(l, operand, cw_word64(l, operand));
}

// R1 is the stack pointer. The stack of the translation has the size that the cubin declares.
static bool moves_stack_by_constant(const cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    for (size_t i = 1; i < l->instruction->form->operand_count; i++)
        if (arg[i].kind == CW_ARG_REGISTER && arg[i].number != 1 && arg[i].number != CW_RZ)
            return false;
    cw_operation operation = l->instruction->form->operation;
    return operation == CW_OP_move || operation == CW_OP_add || operation == CW_OP_multiply ||
           operation == CW_OP_load_constant || operation == CW_OP_lanes_add;
}

void cw_write_word(cw_lifter *l, const cw_operand *operand, unsigned index, cw_value value)
{
    int slot = slot_of(operand, index);
    if (slot == CW_SLOT_REGISTERS + 1 && !moves_stack_by_constant(l))
        cw_refuse(l->kernel, "it allocates on the stack as it runs");
    if (slot != NO_SLOT)
        cw_set_slot(l, (size_t)slot, value);
}

void cw_write_words(cw_lifter *l, const cw_operand *operand, const cw_value *words, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        cw_write_word(l, operand, i, words[i]);
}

void cw_write(cw_lifter *l, const cw_operand *operand, cw_value value)
{
    cw_width width = cw_info(l, value)->width;
    if (width == CW_B64) {
        cw_value high;
        cw_split_pair(l, value, &value, &high);
        cw_write_word(l, operand, 1, high);
    } else if (width == CW_B16) {
        value = cw_compute(l, CW_B32, "cvt.u32.u16 %r, %v", value);
    }
    cw_write_word(l, operand, 0, value);
}

cw_value cw_combine(cw_lifter *l, cw_value comparison, const cw_operand *other)
{
    cw_value truth = cw_truth(l, other);
    unsigned logic = cw_mod(l, CW_MOD_LOGIC);
    if (logic < 2)
        return logic ? cw_or(l, comparison, truth) : cw_and(l, comparison, truth);
    return cw_compute(l, CW_BIT, "xor.pred %r, %v, %v", comparison, truth);
}

void cw_write_comparison(cw_lifter *l, cw_value comparison)
{
    cw_value first = cw_combine(l, comparison, &l->arg[4]);
    if (!cw_is_discarded(&l->arg[1]))
        cw_write(l, &l->arg[1], cw_combine(l, cw_not(l, comparison), &l->arg[4]));
    cw_write(l, &l->arg[0], first);
}

// For sm_90 and sm_100, ptxas 13.0 drops the sign in max(max(x, -y), z). It makes the same instruction of a
// comparison and a choice, but only where that is right.
cw_value cw_bound(cw_lifter *l, const char *operation, const char *suffix, cw_value a, cw_value b)
{
    if (cw_equal(suffix, ".s32") && !cw_is(l, a, CW_IS_CONSTANT) && !cw_is(l, b, CW_IS_CONSTANT))
        return cw_compute(
            l, CW_B32, "selp.b32 %r, %v, %v, %v", a, b,
            cw_compute(l, CW_BIT, "setp.%s.s32 %r, %v, %v", cw_equal(operation, "min") ? "lt" : "gt", a, b));
    return cw_compute(l, CW_B32, strstr(suffix, ".f32") ? "%s%s %r, %f, %f" : "%s%s %r, %v, %v", operation,
                      suffix, a, b);
}

cw_value cw_extreme(cw_lifter *l, const char *suffix, cw_value a, cw_value b, const cw_operand *least)
{
    cw_value smaller = cw_bound(l, "min", suffix, a, b), larger = cw_bound(l, "max", suffix, a, b);
    return cw_either(l, cw_truth(l, least), smaller, larger);
}

void cw_apply(cw_lifter *l, cw_reader read, const char *operation, const char *modifiers, const char *type)
{
    static const char *const formats[2][3] = {
        {"%s%s%s %r, %v", "%s%s%s %r, %v, %v", "%s%s%s %r, %v, %v, %v"},
        {"%s%s%s %r, %f", "%s%s%s %r, %f, %f", "%s%s%s %r, %f, %f, %f"}};
    cw_value sources[3] = {0};
    size_t count = l->instruction->form->operand_count - 1;
    for (size_t i = 0; i < count; i++)
        sources[i] = read(l, &l->arg[i + 1]);
    cw_write(l, &l->arg[0],
             cw_compute(l, cw_info(l, sources[0])->width,
                        formats[read == cw_float || read == cw_double][count - 1], operation, modifiers, type,
                        sources[0], sources[1], sources[2]));
}

const char *cw_joined(cw_lifter *l, cw_modifier_role first, cw_modifier_role second, cw_modifier_role third)
{
    const char *parts[] = {cw_ptx(l, first), cw_ptx(l, second), cw_ptx(l, third)};
    if (!*parts[1] && !*parts[2])
        return parts[0];
    cw_text text = {.arena = l->kernel->arena};
    for (size_t i = 0; i < CW_COUNT(parts); i++)
        cw_text_add(&text, parts[i]);
    return text.data;
}

cw_value cw_half(cw_lifter *l, const cw_operand *operand)
{
    cw_value word = cw_word(l, operand, 0);
    if (operand->part > 1)
        cw_unsupported(l, "on an unknown part of a word");
    if (operand->absolute)
        word = cw_compute(l, CW_B32, "and.b32 %r, %v, 0x7fff7fff", word);
    if (operand->sign)
        word = cw_compute(l, CW_B32, "xor.b32 %r, %v, 0x80008000", word);
    return cw_half_word(l, word, operand->part);
}

void cw_check_extreme(cw_lifter *l, cw_operand *a, cw_operand *b)
{
    cw_require(l, cw_mod(l, CW_MOD_MODE) ? 86 : cw_mod(l, CW_MOD_NAN) ? 80 : 0);
    if (!cw_mod(l, CW_MOD_MODE))
        return;
    if (!a->absolute || (!b->absolute && b->kind != CW_ARG_NUMBER) || a->sign || b->sign)
        cw_unsupported(l, "with XORSIGN on other than magnitudes");
    a->absolute = b->absolute = false;
}
