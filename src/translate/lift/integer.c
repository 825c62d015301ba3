// Integer arithmetic. The machine adds and compares 64 bits in two steps with a predicate between them. Each
// step is right on its own, and the second is also put together with the first where that can be seen.
#include "translate/lift/lifter.h"

typedef struct {
    const cw_operand *destination, *carries_out[2];
    cw_term terms[3];
    size_t count;
    cw_value carries_in[2];
    size_t carry_count;
} addition;

static void add_term(addition *sum, cw_value value, char sign)
{
    if (value != CW_ZERO || sign)
        sum->terms[sum->count++] = (cw_term){value, sign};
}

static void add_operand(cw_lifter *l, addition *sum, const cw_operand *operand)
{
    add_term(sum, cw_word(l, operand, 0), operand->sign);
}

static void add_carry(cw_lifter *l, addition *sum, const cw_operand *operand)
{
    cw_value carry = operand->kind == CW_ARG_NONE ? CW_NEVER : cw_truth(l, operand);
    if (carry != CW_NEVER)
        sum->carries_in[sum->carry_count++] = carry;
}

// Adds up values of one width, those with '-' last.
static cw_value total_of(cw_lifter *l, const cw_term *terms, size_t count, cw_width width)
{
    int bits = width == CW_B64 ? 64 : 32;
    cw_value total = CW_UNDEFINED;
    for (size_t i = 0; i < count; i++)
        if (terms[i].sign != '-')
            total = total ? cw_compute(l, width, "add.s%d %r, %v, %v", bits, total, terms[i].value)
                          : terms[i].value;
    for (size_t i = 0; i < count; i++)
        if (terms[i].sign == '-')
            total = total ? cw_compute(l, width, "sub.s%d %r, %v, %v", bits, total, terms[i].value)
                          : cw_compute(l, width, "neg.s%d %r, %v", bits, terms[i].value);
    return total ? total : CW_ZERO;
}

static cw_value plain_value(cw_lifter *l, cw_term term)
{
    return term.sign == '~' ? cw_compute(l, CW_B32, "not.b32 %r, %v", term.value) : term.value;
}

// The first step whose carry, or whose two carries, the addition takes in; NULL if it has others.
static const cw_low_sum *first_step(cw_lifter *l, const addition *sum)
{
    for (size_t i = 0; i < sum->carry_count; i++) {
        const cw_value_info *carry = cw_info(l, sum->carries_in[i]);
        cw_value other = sum->carry_count == 2 ? sum->carries_in[!i] : CW_NEVER;
        if (carry->origin == CW_IS_CARRY && carry->a == other)
            return &l->sums.items[carry->number];
    }
    return NULL;
}

// Takes the high term that goes with a low one: -{x, y} is {-x, ~y + carry}. Any choice gives the same sum.
static cw_value take_high_term(cw_lifter *l, addition *high, cw_term low, bool any)
{
    for (size_t i = 0; i < high->count; i++) {
        cw_term term = high->terms[i];
        if ((term.sign == '~') == (low.sign == '-') &&
            (any || cw_belong_together(l, low.value, term.value))) {
            for (high->count--; i < high->count; i++)
                high->terms[i] = high->terms[i + 1];
            return term.value;
        }
    }
    return CW_UNDEFINED;
}

static void add_long(cw_lifter *l, addition *high, cw_low_sum low)
{
    cw_term terms[6];
    cw_value partners[3] = {0};
    size_t count = 0;
    for (size_t i = 0; i < low.count; i++)
        partners[i] = take_high_term(l, high, low.terms[i], false);
    for (size_t i = 0; i < low.count; i++) {
        cw_value partner = partners[i] ? partners[i] : take_high_term(l, high, low.terms[i], true);
        if (!partner)
            partner = low.terms[i].sign ? CW_ONES : CW_ZERO;
        terms[count++] = (cw_term){cw_pair(l, low.terms[i].value, partner), low.terms[i].sign};
    }
    for (size_t i = 0; i < high->count; i++)
        terms[count++] = (cw_term){cw_pair(l, CW_ZERO, plain_value(l, high->terms[i])), 0};
    cw_value low_word, high_word;
    cw_split_pair(l, total_of(l, terms, count, CW_B64), &low_word, &high_word);
    // The same bits again, so that the first step is no longer needed.
    if (!cw_is_discarded(low.destination) && cw_word(l, low.destination, 0) == low.sum &&
        low.destination->number != 1)
        cw_write(l, low.destination, low_word);
    cw_write(l, high->destination, high_word);
}

// `addends` have no '~'. Gives "the carry is at least 1" and "it is at least 2", as Mesa's NAK has them.
static void find_carries(cw_lifter *l, const cw_term *addends, size_t count, cw_value total,
                         cw_value *carries)
{
    size_t negated = 0;
    for (size_t i = 0; i < count; i++)
        negated += addends[i].sign == '-';
    carries[0] = carries[1] = CW_NEVER;
    if (count == 1 && negated) {
        carries[0] = cw_compute(l, CW_BIT, "setp.eq.u32 %r, %v, 0", addends[0].value);
    } else if (count == 2 && !negated) {
        carries[0] = cw_compute(l, CW_BIT, "setp.lt.u32 %r, %v, %v", total, addends[0].value);
    } else if (count == 2 && negated == 1) {
        size_t minus = addends[1].sign == '-';
        carries[0] =
            cw_compute(l, CW_BIT, "setp.ge.u32 %r, %v, %v", addends[!minus].value, addends[minus].value);
    } else if (count > 1) {
        cw_term wide[6] = {{cw_number64(l, (uint64_t)negated << 32), 0}};
        for (size_t i = 0; i < count; i++)
            wide[i + 1] = (cw_term){cw_pair(l, addends[i].value, CW_ZERO), addends[i].sign};
        cw_value above = cw_high_word(l, total_of(l, wide + !negated, count + !!negated, CW_B64));
        for (int i = 0; i < 2; i++)
            carries[i] = cw_compute(l, CW_BIT, "setp.gt.u32 %r, %v, %d", above, i);
    }
}

static void write_carries(cw_lifter *l, const addition *sum, const cw_term *addends, size_t count,
                          cw_value total)
{
    bool starts_chain = !sum->carry_count;
    cw_value carries[2];
    find_carries(l, addends, count, total, carries);
    for (size_t i = 0; i < sum->count; i++)
        starts_chain &= sum->terms[i].sign != '~';
    if (starts_chain && carries[0] != CW_NEVER) {
        cw_tag(l, carries[0], CW_IS_CARRY, carries[1], 0, l->sums.count);
        CW_PUSH(
            l->kernel->arena, l->sums,
            (cw_low_sum){{sum->terms[0], sum->terms[1], sum->terms[2]}, sum->count, total, sum->destination});
    }
    for (int i = 0; i < 2; i++)
        cw_write(l, sum->carries_out[i], carries[i]);
}

static void finish(cw_lifter *l, addition *sum)
{
    bool carries_on = !cw_is_discarded(sum->carries_out[0]) || !cw_is_discarded(sum->carries_out[1]);
    const cw_low_sum *low = carries_on ? NULL : first_step(l, sum);
    if (low) {
        add_long(l, sum, *low);
        return;
    }
    cw_term addends[5] = {0};
    size_t count = 0;
    for (; count < sum->count; count++)
        addends[count] =
            (cw_term){plain_value(l, sum->terms[count]), sum->terms[count].sign == '-' ? '-' : 0};
    for (size_t i = 0; i < sum->carry_count; i++)
        addends[count++] = (cw_term){cw_either(l, sum->carries_in[i], cw_number(l, 1), CW_ZERO), 0};
    cw_value total = total_of(l, addends, count, CW_B32);
    if (carries_on)
        write_carries(l, sum, addends, count, total);
    cw_write(l, sum->destination, total);
}

static const cw_operand nowhere = {.kind = CW_ARG_NONE};

void cw_lift_add(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    addition sum = {.destination = &arg[0], .carries_out = {&arg[1], &arg[2]}};
    for (int i = 3; i < 6; i++)
        add_operand(l, &sum, &arg[i]);
    add_carry(l, &sum, &arg[6]);
    add_carry(l, &sum, &arg[7]);
    finish(l, &sum);
}

void cw_lift_shift_add(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    addition sum = {.destination = &arg[0], .carries_out = {&arg[1], &nowhere}};
    cw_value low = cw_word(l, &arg[2], 0), by = cw_word(l, &arg[5], 0), shifted;
    if (cw_mod(l, CW_MOD_HIGH))
        shifted = cw_funnel_left(
            l, low, cw_mod(l, CW_MOD_SIGNED) ? cw_sign_word(l, low) : cw_word(l, &arg[4], 0), by);
    else
        shifted = cw_shift_left(l, low, by);
    add_term(&sum, shifted, arg[2].sign);
    add_operand(l, &sum, &arg[3]);
    add_carry(l, &sum, &arg[6]);
    finish(l, &sum);
}

// Which of the factors a sign would belong to, or how it would count in a carry, is not known.
static void check_factors(cw_lifter *l, const cw_operand *second)
{
    if (second->sign)
        cw_unsupported(l, "with a negated factor");
}

void cw_lift_multiply(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    addition sum = {.destination = &arg[0], .carries_out = {&nowhere, &nowhere}};
    cw_value a = cw_word(l, &arg[1], 0), b = cw_word(l, &arg[2], 0);
    check_factors(l, &arg[2]);
    cw_mod(l, CW_MOD_SIGNED); // the low word is the same
    uint64_t factor = cw_is(l, b, CW_IS_CONSTANT) ? cw_info(l, b)->number : 0;
    if (factor == 1)
        add_term(&sum, a, 0);
    else if (factor && !(factor & (factor - 1)))
        add_term(&sum, cw_shift_left(l, a, cw_number(l, (uint32_t)__builtin_ctzll(factor))), 0);
    else if (a != CW_ZERO && b != CW_ZERO)
        add_term(&sum, cw_compute(l, CW_B32, "mul.lo.s32 %r, %v, %v", a, b), 0);
    add_operand(l, &sum, &arg[3]);
    add_carry(l, &sum, &arg[4]);
    finish(l, &sum);
}

// a * b + c in 64 bits, with the carries.
static cw_value multiply_long(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    cw_value a = cw_word(l, &arg[2], 0), b = cw_word(l, &arg[3], 0), c = cw_word64(l, &arg[4]);
    cw_value carry = arg[5].kind == CW_ARG_NONE ? CW_NEVER : cw_truth(l, &arg[5]);
    check_factors(l, &arg[3]);
    cw_value product = cw_compute(l, CW_B64, "mul.wide%s %r, %v, %v", cw_ptx(l, CW_MOD_SIGNED), a, b),
             sum = product;
    if (arg[4].sign == '~')
        c = cw_compute(l, CW_B64, "not.b64 %r, %v", c);
    if (!cw_is_number(l, c, 0))
        sum = cw_compute(l, CW_B64, "%s.s64 %r, %v, %v", arg[4].sign == '-' ? "sub" : "add", product, c);
    cw_value carry_out = arg[4].sign == '-' ? cw_compute(l, CW_BIT, "setp.ge.u64 %r, %v, %v", product, c)
                                            : cw_compute(l, CW_BIT, "setp.lt.u64 %r, %v, %v", sum, product);
    if (carry != CW_NEVER) {
        cw_value before = sum;
        sum = cw_compute(l, CW_B64, "add.s64 %r, %v, %v", sum,
                         cw_compute(l, CW_B64, "selp.b64 %r, 1, 0, %v", carry));
        carry_out = cw_or(l, carry_out, cw_compute(l, CW_BIT, "setp.lt.u64 %r, %v, %v", sum, before));
    }
    cw_write(l, &arg[1], carry_out);
    return sum;
}

void cw_lift_multiply_wide(cw_lifter *l)
{
    cw_write(l, &l->arg[0], multiply_long(l));
}

void cw_lift_multiply_high(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    if (!cw_is_discarded(&arg[1]) || arg[5].kind != CW_ARG_NONE || arg[4].sign ||
        cw_word(l, &arg[4], 0) != CW_ZERO) {
        cw_write(l, &arg[0], cw_high_word(l, multiply_long(l)));
        return;
    }
    check_factors(l, &arg[3]);
    cw_value a = cw_word(l, &arg[2], 0), b = cw_word(l, &arg[3], 0), c = cw_word(l, &arg[4], 1);
    cw_write(l, &arg[0], cw_compute(l, CW_B32, "mad.hi%s %r, %v, %v, %v", cw_ptx(l, CW_MOD_SIGNED), a, b, c));
}

enum { NEVER, LESS, EQUAL, LESS_OR_EQUAL, GREATER, UNEQUAL, GREATER_OR_EQUAL, ALWAYS };

// The comparison of two high words; where they are equal, that of the low words decides.
static cw_value compare_high(cw_lifter *l, cw_value a, cw_value b, cw_value low)
{
    unsigned test = cw_mod(l, CW_MOD_COMPARE);
    const char *sign = cw_mod(l, CW_MOD_SIGNED) ? "s" : "u";
    cw_value_info first = *cw_info(l, low);
    if (first.origin == CW_IS_COMPARISON && first.number == test) {
        a = cw_pair(l, first.a, a);
        b = cw_pair(l, first.b, b);
        return cw_compute(l, CW_BIT, "setp%s.%s64 %r, %v, %v", cw_ptx(l, CW_MOD_COMPARE), sign, a, b);
    }
    cw_value tie = cw_and(l, cw_compute(l, CW_BIT, "setp.eq.u32 %r, %v, %v", a, b), low);
    if (test == EQUAL)
        return tie;
    const char *strict = test == UNEQUAL ? "ne" : test & LESS ? "lt" : "gt";
    return cw_or(l, tie, cw_compute(l, CW_BIT, "setp.%s.%s32 %r, %v, %v", strict, sign, a, b));
}

void cw_lift_compare(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    cw_value a = cw_word(l, &arg[2], 0), b = cw_word(l, &arg[3], 0), result;
    unsigned test = cw_mod(l, CW_MOD_COMPARE);
    if (test == NEVER || test == ALWAYS) {
        cw_unsupported(l, "with a constant outcome");
        return;
    }
    if (arg[5].kind != CW_ARG_NONE) {
        result = compare_high(l, a, b, cw_truth(l, &arg[5]));
    } else {
        result = cw_compute(l, CW_BIT, "setp%s%s %r, %v, %v", cw_ptx(l, CW_MOD_COMPARE),
                            cw_ptx(l, CW_MOD_SIGNED), a, b);
        if (!cw_mod(l, CW_MOD_SIGNED) || test == EQUAL || test == UNEQUAL)
            cw_tag(l, result, CW_IS_COMPARISON, a, b, test);
    }
    cw_write_comparison(l, result);
}

void cw_lift_extreme(cw_lifter *l)
{
    cw_value a = cw_word(l, &l->arg[1], 0), b = cw_word(l, &l->arg[2], 0);
    cw_write(l, &l->arg[0], cw_extreme(l, cw_ptx(l, CW_MOD_SIGNED), a, b, &l->arg[3]));
}

void cw_lift_absolute(cw_lifter *l)
{
    cw_apply(l, cw_integer, "abs.s32", "", "");
}

void cw_lift_difference(cw_lifter *l)
{
    cw_apply(l, cw_integer, "sad", cw_ptx(l, CW_MOD_SIGNED), "");
}

void cw_lift_byte_difference(cw_lifter *l)
{
    cw_value sources[3];
    for (int i = 0; i < 3; i++)
        sources[i] = cw_in_register(l, cw_word(l, &l->arg[i + 1], 0));
    cw_write(l, &l->arg[0],
             cw_compute(l, CW_B32, "vabsdiff4.u32.u32.u32%s %r, %v, %v, %v", cw_ptx(l, CW_MOD_MODE),
                        sources[0], sources[1], sources[2]));
}

void cw_lift_dot_product(cw_lifter *l)
{
    const char *half = cw_ptx(l, CW_MOD_MODE);
    cw_require(l, 61);
    cw_apply(l, cw_integer, *half ? cw_format(l->kernel->arena, "dp2a%s", half) : "dp4a",
             cw_ptx(l, CW_MOD_FROM), cw_ptx(l, CW_MOD_TYPE));
}

// To a byte or to 16 bits, by the type that I2I and I2IP share. The result is extended to 32 bits.
static cw_value clamp(cw_lifter *l, const cw_operand *operand)
{
    unsigned type = cw_mod(l, CW_MOD_TYPE), bits = (type & 2 ? 16 : 8) - (type & 1);
    cw_value below = cw_compute(l, CW_B32, "min.s32 %r, %v, %d", cw_word(l, operand, 0), (1 << bits) - 1);
    return cw_compute(l, CW_B32, "max.s32 %r, %v, %d", below, type & 1 ? -(1 << bits) : 0);
}

void cw_lift_saturate(cw_lifter *l)
{
    cw_write(l, &l->arg[0], clamp(l, &l->arg[1]));
}

void cw_lift_pack_integers(cw_lifter *l)
{
    cw_value high = clamp(l, &l->arg[1]), low = clamp(l, &l->arg[2]), rest = cw_word(l, &l->arg[3], 0);
    bool bytes = cw_mod(l, CW_MOD_TYPE) < 2;
    cw_value packed = cw_compute(l, CW_B32, "prmt.b32 %r, %v, %v, %s", low, high, bytes ? "0x40" : "0x5410");
    if (bytes)
        packed = cw_compute(l, CW_B32, "prmt.b32 %r, %v, %v, %s", packed, rest,
                            cw_mod(l, CW_MOD_HIGH) ? "0x7610" : "0x5410");
    cw_write(l, &l->arg[0], packed);
}
