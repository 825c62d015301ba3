#include "translate/decode/decode.h"

#include "base/source.h"

enum { UNIFORM_SOURCE_BIT = 91, COMPLEMENT_OF_MASK_BIT = 30 };

// An instruction, and which of its bits are explained so far.
typedef struct {
    uint64_t bits[2], explained[2];
    unsigned shape;
    bool wrong;
} word;

static inline uint64_t peek(const uint64_t *bits, unsigned at, unsigned count)
{
    uint64_t value = at >= 64 ? bits[1] >> (at - 64) : bits[0] >> at | bits[1] << 1 << (63 - at);
    return value & (((uint64_t)1 << count) - 1);
}

static inline uint64_t take(word *w, unsigned at, unsigned count)
{
    uint64_t mask = ((uint64_t)1 << count) - 1;
    w->explained[at / 64] |= mask << at % 64;
    if (at < 64)
        w->explained[1] |= mask >> 1 >> (63 - at);
    return peek(w->bits, at, count);
}

static uint64_t take_range(word *w, cw_bit_range range)
{
    uint64_t value = take(w, range.at, range.count);
    return range.next_count ? value | take(w, range.next_at, range.next_count) << range.count : value;
}

static int64_t with_sign(uint64_t value, unsigned count)
{
    int64_t sign = (int64_t)1 << (count - 1);
    return ((int64_t)value ^ sign) - sign;
}

static int64_t take_signed(word *w, unsigned at, unsigned count)
{
    return with_sign(take(w, at, count), count);
}

static void take_register(word *w, bool uniform, unsigned at, cw_operand *operand)
{
    operand->kind = uniform ? CW_ARG_UNIFORM : CW_ARG_REGISTER;
    operand->number = (uint8_t)take(w, at, uniform ? 6 : 8);
}

static void take_predicate(word *w, bool uniform, unsigned at, bool negatable, cw_operand *operand)
{
    operand->kind = uniform ? CW_ARG_UNIFORM_PREDICATE : CW_ARG_PREDICATE;
    operand->number = (uint8_t)take(w, at, 3);
    operand->sign = negatable && take(w, at + 3, 1) ? '!' : 0;
}

static void take_constant(word *w, bool uniform, unsigned index_at, cw_operand *operand)
{
    operand->kind = CW_ARG_CONSTANT;
    operand->number = index_at && !uniform ? (uint8_t)take(w, index_at, 8) : CW_RZ;
    operand->uniform = index_at && uniform ? (uint8_t)take(w, index_at, 6) : CW_URZ;
    operand->bank = (uint8_t)take(w, 54, 5);
    bool indexed = operand->number != CW_RZ || operand->uniform != CW_URZ;
    operand->value = indexed ? take_signed(w, 38, 16) : (int64_t)take(w, 38, 16);
}

static void take_signs(word *w, const cw_operand_form *form, unsigned sign_at, unsigned absolute_at,
                       unsigned part_at, cw_operand *operand)
{
    if (form->sign && take(w, sign_at, 1))
        operand->sign = form->sign;
    operand->absolute = form->absolute && take(w, absolute_at, 1);
    operand->part = form->part ? (uint8_t)take(w, part_at, 2) : 0;
}

static void take_wide_source(word *w, const cw_operand_form *form, bool uniform, cw_operand *operand)
{
    if (w->shape == 2 || w->shape == 4) {
        operand->kind = CW_ARG_NUMBER;
        operand->value = (int64_t)take(w, 32, 32);
        return;
    }
    if (w->shape == 3 || w->shape == 5)
        take_constant(w, false, 0, operand);
    else
        take_register(w, uniform || w->shape > 5, 32, operand);
    w->wrong |= w->shape > 5 && !take(w, UNIFORM_SOURCE_BIT, 1);
    take_signs(w, form, 63, 62, 60, operand);
}

static void take_memory(word *w, const cw_operand_form *form, cw_operand *operand)
{
    operand->kind = CW_ARG_MEMORY;
    operand->number = (uint8_t)take(w, form->letter == 'S' ? 16 : 24, 8);
    operand->uniform = form->bits.count ? (uint8_t)take(w, form->bits.at, 6) : CW_URZ;
    operand->value = form->letter == 'N'   ? take_signed(w, 32, 32)
                     : form->letter == 'S' ? take_signed(w, 44, 20)
                     : form->letter == 'G' ? take_signed(w, 32, 12)
                                           : take_signed(w, 40, 24);
}

static void take_operand(word *w, const cw_instruction *instruction, const cw_operand_form *form,
                         cw_operand *operand)
{
    bool uniform = instruction->form->uniform, halves = form->part == 'h';
    unsigned at = form->bits.at;
    *operand = (cw_operand){0};
    switch (form->letter) {
    case 'A':
        take_register(w, uniform, 24, operand);
        take_signs(w, form, 72, 73, 74, operand);
        break;
    case 'W':
        take_wide_source(w, form, uniform, operand);
        break;
    case 'C':
        take_register(w, uniform, 64, operand);
        take_signs(w, form, halves ? 84 : 75, halves ? 83 : 74, 81, operand);
        break;
    case 'R':
    case 'U':
        take_register(w, form->letter == 'U', at, operand);
        take_signs(w, form, COMPLEMENT_OF_MASK_BIT, 0, 0, operand);
        break;
    case 'P':
    case 'Q':
        take_predicate(w, form->letter == 'Q', at, form->sign, operand);
        break;
    case 'B':
        *operand = (cw_operand){.kind = CW_ARG_BARRIER, .number = (uint8_t)take(w, at, 4)};
        break;
    case 'X':
        *operand = (cw_operand){.kind = CW_ARG_SPECIAL, .number = (uint8_t)take(w, at, 8)};
        break;
    case 'I':
    case 'J':
        *operand = (cw_operand){.kind = CW_ARG_NUMBER, .value = (int64_t)take_range(w, form->bits)};
        break;
    case 'L':
    case 'T':
        operand->kind = CW_ARG_TARGET;
        operand->value = instruction->offset + CW_INSTRUCTION_SIZE +
                         (form->letter == 'T' ? 4 : 1) *
                             with_sign(take_range(w, form->bits), form->bits.count + form->bits.next_count);
        break;
    case 'K':
        take_constant(w, uniform, at, operand);
        break;
    default:
        take_memory(w, form, operand);
    }
}

static bool fits(word w, cw_instruction *instruction)
{
    const cw_form *form = instruction->form;
    if (!(form->shapes >> w.shape & 1) || (w.bits[0] & form->fixed_mask[0]) != form->fixed[0] ||
        (w.bits[1] & form->fixed_mask[1]) != form->fixed[1])
        return false;
    CW_EACH(modifier, form->modifiers)
        w.wrong |= !(*modifier)->choices[take_range(&w, (*modifier)->bits)].sass;
    take_predicate(&w, form->uniform, 12, true, &instruction->guard);
    bool crossed = w.shape == 2 || w.shape == 3 || w.shape == 7;
    for (size_t i = 0; i < form->operand_count; i++) {
        cw_operand *operand = &instruction->operands[i];
        take_operand(&w, instruction, &form->operands[i], operand);
        if (crossed && form->operands[i].letter == 'C') {
            cw_operand wide = operand[-1];
            operand[-1] = *operand;
            *operand = wide;
        }
    }
    for (size_t i = form->operand_count; i < CW_MOST_OPERANDS; i++)
        instruction->operands[i] = (cw_operand){0};
    return !w.wrong && !(w.bits[0] & ~(w.explained[0] | form->fixed_mask[0])) &&
           !(w.bits[1] & ~(w.explained[1] | form->fixed_mask[1]));
}

void cw_decode(const cw_forms *forms, const uint8_t *code, uint32_t offset, cw_instruction *instruction)
{
    word w = {.bits = {cw_le64(code + offset), cw_le64(code + offset + 8)}};
    instruction->bits[0] = w.bits[0];
    instruction->bits[1] = w.bits[1];
    instruction->offset = offset;
    instruction->guard = (cw_operand){0};
    instruction->form = forms->by_opcode[take(&w, 0, 9)];
    w.shape = (unsigned)take(&w, 9, 3);
    take(&w, 105, 21);
    while (instruction->form && !fits(w, instruction))
        instruction->form = instruction->form->next;
}

unsigned cw_modifier_value(const cw_instruction *instruction, const cw_modifier *modifier)
{
    if (!modifier)
        return 0;
    cw_bit_range range = modifier->bits;
    return (unsigned)(peek(instruction->bits, range.at, range.count) |
                      peek(instruction->bits, range.next_at, range.next_count) << range.count);
}
