// Moves, logic and shifts.
#include "translate/lift/lifter.h"

enum { FIRST_WITH_TABLES = 50 };
enum { SHARED_WINDOW = 0x2f, SHARED_WINDOW_LOW, CLUSTER_RANK = 0x88 };
enum { STACK_LIMIT = 0x37 }; // the special register that unoptimised code compares R1 with

void cw_lift_nothing(cw_lifter *l)
{
    (void)l;
}

void cw_lift_move(cw_lifter *l)
{
    cw_write(l, &l->arg[0], cw_word(l, &l->arg[1], 0));
}

// FSEL also moves halves of doubles, so its signs must leave the other bits of a NaN as they are.
static cw_value with_sign_bit(cw_lifter *l, const cw_operand *operand)
{
    cw_value value = cw_word(l, operand, 0);
    if (operand->absolute)
        value = cw_compute(l, CW_B32, "and.b32 %r, %v, 0x7fffffff", value);
    return operand->sign ? cw_compute(l, CW_B32, "xor.b32 %r, %v, 0x80000000", value) : value;
}

void cw_lift_select(cw_lifter *l)
{
    cw_value predicate = cw_truth(l, &l->arg[3]);
    cw_value yes = cw_given(l, with_sign_bit(l, &l->arg[1]), predicate, true);
    cw_value no = cw_given(l, with_sign_bit(l, &l->arg[2]), predicate, false);
    cw_write(l, &l->arg[0], cw_either(l, predicate, yes, no));
}

void cw_lift_special(cw_lifter *l)
{
    static const struct {
        uint8_t number;
        bool varies;
        const char *word, *pair;
    } registers[] = {{0x00, true, "%laneid", NULL},        {0x21, true, "%tid.x", NULL},
                     {0x22, true, "%tid.y", NULL},         {0x23, true, "%tid.z", NULL},
                     {0x25, false, "%ctaid.x", NULL},      {0x26, false, "%ctaid.y", NULL},
                     {0x27, false, "%ctaid.z", NULL},      {0x38, true, "%lanemask_eq", NULL},
                     {0x39, true, "%lanemask_lt", NULL},   {0x3a, true, "%lanemask_le", NULL},
                     {0x3b, true, "%lanemask_gt", NULL},   {0x3c, true, "%lanemask_ge", NULL},
                     {0x43, false, "%smid", NULL},         {0x50, true, "%clock", "%clock64"},
                     {0x51, true, "%clock_hi", NULL},      {0x52, true, "%globaltimer_lo", "%globaltimer"},
                     {0x53, true, "%globaltimer_hi", NULL}};
    unsigned number = l->arg[1].number;
    bool wide = cw_mod(l, CW_MOD_WIDE);
    if (number == CW_RZ) {
        cw_write(l, &l->arg[0], wide ? cw_number64(l, 0) : CW_ZERO);
        return;
    }
    if (number == STACK_LIMIT && !wide) {
        cw_write(l, &l->arg[0], cw_stack_bottom(l));
        return;
    }
    if ((number == SHARED_WINDOW || number == SHARED_WINDOW_LOW || number == CLUSTER_RANK) && !wide &&
        cw_machine_sm(l) >= CW_HOPPER) {
        cw_value value = number == CLUSTER_RANK ? cw_cluster_rank(l) : cw_shared_window(l);
        cw_write(l, &l->arg[0], number == SHARED_WINDOW_LOW ? CW_ZERO : value);
        return;
    }
    for (size_t i = 0; i < CW_COUNT(registers); i++) {
        const char *name = wide ? registers[i].pair : registers[i].word;
        if (registers[i].number == number && name) {
            cw_value value = cw_compute(l, wide ? CW_B64 : CW_B32, "mov.u%d %r, %s", wide ? 64 : 32, name);
            cw_write(l, &l->arg[0], registers[i].varies ? cw_varying(l, value) : value);
            return;
        }
    }
    cw_refuse(l->kernel, "it reads the special register 0x%x", number);
}

static cw_operand nth_predicate(const cw_lifter *l, unsigned number)
{
    return (cw_operand){.kind = l->instruction->form->uniform ? CW_ARG_UNIFORM_PREDICATE : CW_ARG_PREDICATE,
                        .number = (uint8_t)number};
}

static unsigned predicate_mask(cw_lifter *l, const cw_operand *operand)
{
    if (operand->value >> CW_PT)
        cw_unsupported(l, "with a mask that is wider than the predicates");
    return (unsigned)operand->value & 0x7f;
}

void cw_lift_pack_predicates(cw_lifter *l)
{
    unsigned shift = 8 * cw_mod(l, CW_MOD_MODE), mask = predicate_mask(l, &l->arg[2]);
    cw_value word = cw_word(l, &l->arg[1], 0);
    word = cw_compute(l, CW_B32, "and.b32 %r, %v, %v", word, cw_number(l, ~(mask << shift)));
    for (unsigned i = 0; i < CW_PT; i++) {
        cw_operand predicate = nth_predicate(l, i);
        if (!(mask >> i & 1))
            continue;
        cw_value truth = cw_truth(l, &predicate);
        word = cw_compute(l, CW_B32, "or.b32 %r, %v, %v", word,
                          cw_either(l, truth, cw_number(l, 1U << (i + shift)), CW_ZERO));
    }
    cw_write(l, &l->arg[0], word);
}

void cw_lift_unpack_predicates(cw_lifter *l)
{
    unsigned shift = 8 * cw_mod(l, CW_MOD_MODE), mask = predicate_mask(l, &l->arg[1]);
    cw_value word = cw_word(l, &l->arg[0], 0);
    for (unsigned i = 0; i < CW_PT; i++) {
        cw_operand predicate = nth_predicate(l, i);
        if (!(mask >> i & 1))
            continue;
        cw_value bit = cw_compute(l, CW_B32, "and.b32 %r, %v, %v", word, cw_number(l, 1U << (i + shift)));
        cw_write(l, &predicate, cw_compute(l, CW_BIT, "setp.ne.b32 %r, %v, 0", bit));
    }
}

// Eight bits for each input of LOP3, which make its truth table out of any function of them.
static const uint8_t COLUMNS[] = {0xf0, 0xcc, 0xaa};

static uint8_t evaluate(int table, const uint8_t *inputs)
{
    unsigned result = 0;
    for (unsigned bit = 0; bit < 8; bit++)
        result |= (unsigned)(table >> ((inputs[0] >> bit & 1) * 4 + (inputs[1] >> bit & 1) * 2 +
                                       (inputs[2] >> bit & 1)) &
                             1)
                  << bit;
    return (uint8_t)result;
}

// Inputs 3 to 5 are the complements of the first three.
static uint8_t column(unsigned input)
{
    return input < 3 ? COLUMNS[input] : (uint8_t)~COLUMNS[input - 3];
}

static cw_value input_value(cw_lifter *l, const cw_value *inputs, unsigned input)
{
    return input < 3 ? inputs[input] : cw_compute(l, CW_B32, "not.b32 %r, %v", inputs[input - 3]);
}

// The compiler sees through AND, OR, XOR and NOT much better than through a table.
static cw_value bitwise(cw_lifter *l, int table, const cw_value *inputs)
{
    uint8_t columns[3];
    for (unsigned i = 0; i < 3; i++)
        columns[i] = inputs[i] == CW_ZERO ? 0 : COLUMNS[inputs[i] == inputs[0] ? 0 : i];
    table = evaluate(table, columns);
    if (!table)
        return CW_ZERO;
    for (unsigned i = 0; i < 6; i++)
        if (table == column(i))
            return input_value(l, inputs, i);
    for (unsigned i = 0; i < 6; i++) {
        for (unsigned k = i + 1; k < 6; k++) {
            uint8_t a = column(i), b = column(k);
            const char *name = table == (a & b)   ? "and"
                               : table == (a | b) ? "or"
                               : table == (a ^ b) ? "xor"
                                                  : NULL;
            if (!name)
                continue;
            cw_value first = input_value(l, inputs, i), second = input_value(l, inputs, k);
            cw_value result = cw_compute(l, CW_B32, "%s.b32 %r, %v, %v", name, first, second);
            return *name == 'a' && cw_is_number(l, second, 0xffffff)
                       ? cw_tag(l, result, CW_IS_24_BITS, 0, 0, 0)
                       : result;
        }
    }
    if (cw_virtual_sm(l) >= FIRST_WITH_TABLES)
        return cw_compute(l, CW_B32, "lop3.b32 %r, %v, %v, %v, %d", inputs[0], inputs[1], inputs[2], table);
    // Both of these are functions of the last two inputs alone.
    cw_value without = bitwise(l, (table & 15) * 0x11, inputs),
             change = bitwise(l, ((table ^ table >> 4) & 15) * 0x11, inputs);
    return cw_compute(l, CW_B32, "xor.b32 %r, %v, %v", without,
                      cw_compute(l, CW_B32, "and.b32 %r, %v, %v", inputs[0], change));
}

void cw_lift_logic(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    cw_value inputs[3];
    for (int i = 0; i < 3; i++)
        inputs[i] = cw_word(l, &arg[i + 2], 0);
    cw_value result = bitwise(l, (int)arg[5].value, inputs);
    bool both = cw_mod(l, CW_MOD_MODE);
    if (!cw_is_discarded(&arg[0])) {
        cw_value set = result == CW_ZERO ? CW_NEVER : cw_compute(l, CW_BIT, "setp.ne.b32 %r, %v, 0", result);
        cw_value other = cw_truth(l, &arg[6]);
        cw_write(l, &arg[0], both ? cw_and(l, set, other) : cw_or(l, set, other));
    }
    cw_write(l, &arg[1], result);
}

// A function of `count` predicates by its truth table, in which the first of them is the highest bit.
static cw_value from_table(cw_lifter *l, unsigned table, const cw_value *inputs, unsigned count)
{
    if (!count)
        return table & 1 ? CW_ALWAYS : CW_NEVER;
    unsigned half = 1U << (count - 1), ones = (1U << half) - 1, low = table & ones,
             high = table >> half & ones;
    if (low == high || *inputs == CW_ALWAYS || *inputs == CW_NEVER)
        return from_table(l, *inputs == CW_NEVER ? low : high, inputs + 1, count - 1);
    cw_value no = from_table(l, low, inputs + 1, count - 1), yes = from_table(l, high, inputs + 1, count - 1);
    if (yes == CW_ALWAYS)
        return cw_or(l, *inputs, no);
    if (no == CW_ALWAYS)
        return cw_or(l, cw_not(l, *inputs), yes);
    if (low == (high ^ ones))
        return cw_compute(l, CW_BIT, "xor.pred %r, %v, %v", *inputs, no);
    cw_value first = cw_and(l, *inputs, yes);
    return cw_or(l, first, cw_and(l, cw_not(l, *inputs), no));
}

// An operand that is no predicate stands for its sign.
void cw_lift_predicate_logic(cw_lifter *l)
{
    cw_value inputs[3];
    for (int i = 0; i < 3; i++) {
        const cw_operand *operand = &l->arg[i + 2];
        if (operand->kind == CW_ARG_PREDICATE || operand->kind == CW_ARG_UNIFORM_PREDICATE)
            inputs[i] = cw_truth(l, operand);
        else
            inputs[i] = cw_compute(l, CW_BIT, "setp.lt.s32 %r, %v, 0", cw_word(l, operand, 0));
    }
    for (int i = 0; i < 2; i++)
        if (!cw_is_discarded(&l->arg[i]))
            cw_write(l, &l->arg[i], from_table(l, (unsigned)l->arg[i + 5].value, inputs, 3));
}

// A count of bits, which wraps around if the instruction says so.
static cw_value bit_count(cw_lifter *l, const cw_operand *operand, unsigned width)
{
    cw_value count = cw_word(l, operand, 0);
    if (!cw_mod(l, CW_MOD_WRAP))
        return count;
    if (cw_is(l, count, CW_IS_CONSTANT))
        return cw_number(l, (uint32_t)(cw_info(l, count)->number % width));
    return cw_compute(l, CW_B32, "and.b32 %r, %v, %d", count, (int)width - 1);
}

void cw_lift_shift(cw_lifter *l)
{
    unsigned type = cw_mod(l, CW_MOD_TYPE);
    bool wide = type < 2, is_signed = !(type & 1), right = cw_mod(l, CW_MOD_MODE),
         wants_high = cw_mod(l, CW_MOD_HIGH);
    cw_value low = cw_word(l, &l->arg[1], 0), high = cw_word(l, &l->arg[3], 0), words[2];
    cw_value by = bit_count(l, &l->arg[2], wide ? 64 : 32);
    if (wide && (right || !cw_is(l, by, CW_IS_CONSTANT) || cw_info(l, by)->number >= 32)) {
        const char *operation = !right ? "shl.b64" : is_signed ? "shr.s64" : "shr.u64";
        cw_split_pair(l, cw_compute(l, CW_B64, "%s %r, %v, %v", operation, cw_pair(l, low, high), by),
                      &words[0], &words[1]);
    } else if (!right) {
        words[wants_high] = wants_high ? cw_funnel_left(l, low, high, by) : cw_shift_left(l, low, by);
    } else if (!wants_high) {
        words[0] = cw_compute(l, CW_B32, "shf.r.clamp.b32 %r, %v, %v, %v", low, high, by);
    } else if (is_signed && cw_is_number(l, by, 31)) {
        words[1] = cw_sign_word(l, high);
    } else {
        words[1] = cw_compute(l, CW_B32, "shr.%s32 %r, %v, %v", is_signed ? "s" : "u", high, by);
    }
    cw_write(l, &l->arg[0], words[wants_high]);
}

void cw_lift_permute(cw_lifter *l)
{
    cw_value a = cw_word(l, &l->arg[1], 0), selector = cw_word(l, &l->arg[2], 0),
             b = cw_word(l, &l->arg[3], 0);
    cw_write(l, &l->arg[0],
             cw_compute(l, CW_B32, "prmt.b32%s %r, %v, %v, %v", cw_ptx(l, CW_MOD_MODE), a, b, selector));
}

void cw_lift_extend(cw_lifter *l)
{
    cw_value word = cw_word(l, &l->arg[1], 0), count = bit_count(l, &l->arg[2], 32);
    if (!cw_is(l, count, CW_IS_CONSTANT) || cw_info(l, count)->number > 32)
        count = cw_compute(l, CW_B32, "min.u32 %r, %v, 32", count);
    cw_write(l, &l->arg[0],
             cw_compute(l, CW_B32, "bfe%s %r, %v, 0, %v", cw_ptx(l, CW_MOD_SIGNED), word, count));
}

void cw_lift_mask(cw_lifter *l)
{
    cw_value start = bit_count(l, &l->arg[1], 32), count = bit_count(l, &l->arg[2], 32);
    cw_value ones = cw_compute(l, CW_B32, "not.b32 %r, %v", cw_shift_left(l, CW_ONES, count));
    cw_write(l, &l->arg[0], cw_shift_left(l, ones, start));
}

void cw_lift_find_bit(cw_lifter *l)
{
    cw_apply(l, cw_integer, "bfind", cw_ptx(l, CW_MOD_MODE), cw_ptx(l, CW_MOD_SIGNED));
}

void cw_lift_count_bits(cw_lifter *l)
{
    cw_apply(l, cw_integer, "popc", "", ".b32");
}

void cw_lift_reverse_bits(cw_lifter *l)
{
    cw_apply(l, cw_integer, "brev", "", ".b32");
}
