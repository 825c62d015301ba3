// Pairs of halves, and of bfloat16.
#include "translate/lift/lifter.h"

enum { FIRST_WITH_HALVES = 53, FIRST_WITH_BFLOAT = 80 };
static const uint32_t SIGNS = 0x80008000;

static bool is_bfloat(cw_lifter *l)
{
    return cw_mod(l, CW_MOD_TYPE);
}

static const char *type_of(cw_lifter *l)
{
    cw_require(l, is_bfloat(l) ? FIRST_WITH_BFLOAT : FIRST_WITH_HALVES);
    return is_bfloat(l) ? ".bf16x2" : ".f16x2";
}

static cw_value side_by_side(cw_lifter *l, cw_value low, cw_value high)
{
    return cw_compute(l, CW_B32, "mov.b32 %r, {%v, %v}", low, high);
}

static cw_value chosen_halves(cw_lifter *l, const cw_operand *operand)
{
    cw_value word = cw_word(l, operand, 0), half;
    if (operand->part == CW_BOTH_HALVES)
        return word;
    if (operand->part == CW_FROM_FLOAT) {
        // Compilers use this only for floats that a half holds exactly: to round one they write F2F.
        if (l->kernel->unit->object.sm >= FIRST_WITH_BFLOAT)
            cw_unsupported(l, "with an unknown choice of halves");
        half = cw_compute(l, CW_B16, "cvt.rz.f16.f32 %r, %f", word);
    } else if (cw_is(l, word, CW_IS_CONSTANT)) {
        return cw_number(
            l, (uint16_t)(cw_info(l, word)->number >> (operand->part == CW_HIGH_HALF_TWICE ? 16 : 0)) *
                   0x10001U);
    } else {
        half = cw_half_word(l, word, operand->part == CW_HIGH_HALF_TWICE);
    }
    return side_by_side(l, half, half);
}

static cw_value halves(cw_lifter *l, const cw_operand *operand)
{
    cw_value word = chosen_halves(l, operand);
    if (cw_is(l, word, CW_IS_CONSTANT)) {
        uint32_t number = (uint32_t)cw_info(l, word)->number;
        return cw_number(l, (operand->absolute ? number & ~SIGNS : number) ^ (operand->sign ? SIGNS : 0));
    }
    if (operand->absolute)
        word = cw_compute(l, CW_B32, "abs%s %r, %v", type_of(l), word);
    return operand->sign ? cw_compute(l, CW_B32, "neg%s %r, %v", type_of(l), word) : word;
}

// With .F32, the low half is rounded to a half as ever, and then widened.
static void write_result(cw_lifter *l, cw_value result)
{
    if (cw_mod(l, CW_MOD_WIDE) && is_bfloat(l))
        cw_unsupported(l, "widening a bfloat16");
    if (cw_mod(l, CW_MOD_WIDE))
        result = cw_compute(l, CW_B32, "cvt.f32.f16 %r, %v", cw_half_word(l, result, false));
    cw_write(l, &l->arg[0], result);
}

static void arithmetic(cw_lifter *l, const char *operation, cw_value a, cw_value b, cw_value c)
{
    bool ftz = cw_mod(l, CW_MOD_FTZ), sat = cw_mod(l, CW_MOD_SAT), relu = cw_mod(l, CW_MOD_RELU);
    if ((is_bfloat(l) && (ftz || sat)) || (sat && relu))
        cw_unsupported(l, "in a form that PTX lacks");
    cw_require(l, is_bfloat(l) && !c ? CW_HOPPER : relu ? FIRST_WITH_BFLOAT : 0);
    const char *modifiers = cw_joined(l, CW_MOD_FTZ, CW_MOD_SAT, CW_MOD_RELU);
    a = cw_in_register(l, a);
    b = cw_in_register(l, b);
    write_result(l, cw_compute(l, CW_B32, c ? "%s.rn%s%s %r, %v, %v, %v" : "%s.rn%s%s %r, %v, %v", operation,
                               modifiers, type_of(l), a, b, c ? cw_in_register(l, c) : c));
}

// Adding -0 is how compilers convert, also for architectures without arithmetic on halves.
void cw_lift_half_add(cw_lifter *l)
{
    cw_value a = halves(l, &l->arg[1]), b = halves(l, &l->arg[2]);
    cw_value other = cw_is_number(l, a, SIGNS) ? b : cw_is_number(l, b, SIGNS) ? a : CW_UNDEFINED;
    bool wide = cw_mod(l, CW_MOD_WIDE), flushes = cw_mod(l, CW_MOD_FTZ);
    if (!other || flushes || is_bfloat(l) || (!wide && cw_virtual_sm(l) >= FIRST_WITH_HALVES)) {
        arithmetic(l, "add", a, b, CW_UNDEFINED);
        return;
    }
    cw_value floats[2];
    for (int i = 0; i < 2; i++)
        floats[i] =
            cw_compute(l, CW_B32, "cvt%s.f32.f16 %r, %v", cw_ptx(l, CW_MOD_SAT), cw_half_word(l, other, i));
    for (int i = 0; i < 2 && !wide; i++)
        floats[i] = cw_compute(l, CW_B16, "cvt.rn.f16.f32 %r, %v", floats[i]);
    cw_write(l, &l->arg[0], wide ? floats[0] : side_by_side(l, floats[0], floats[1]));
}

void cw_lift_half_multiply(cw_lifter *l)
{
    cw_value a = halves(l, &l->arg[1]), b = halves(l, &l->arg[2]);
    arithmetic(l, "mul", a, b, CW_UNDEFINED);
}

static bool has_nan(uint64_t pair)
{
    return (pair & 0x7fff) > 0x7c00 || (pair >> 16 & 0x7fff) > 0x7c00;
}

void cw_lift_half_fma(cw_lifter *l)
{
    cw_value a = halves(l, &l->arg[1]), b = halves(l, &l->arg[2]), c = halves(l, &l->arg[3]);
    if (cw_mod(l, CW_MOD_HIGH)) // nvdisasm's H0_NH1: the complex number times i
        b = cw_compute(l, CW_B32, "xor.b32 %r, %v, 0x8000",
                       cw_compute(l, CW_B32, "prmt.b32 %r, %v, 0, 0x1032", b));
    // -0 * 0 + c is a way to load any constant on an idle unit.
    if (cw_is_number(l, a, SIGNS) && b == CW_ZERO && cw_is(l, c, CW_IS_CONSTANT) &&
        !has_nan(cw_info(l, c)->number) && !is_bfloat(l) &&
        !*cw_joined(l, CW_MOD_FTZ, CW_MOD_SAT, CW_MOD_RELU))
        write_result(l, c);
    else
        arithmetic(l, "fma", a, b, c);
}

void cw_lift_half_extreme(cw_lifter *l)
{
    cw_operand first = l->arg[1], second = l->arg[2];
    cw_check_extreme(l, &first, &second);
    cw_require(l, FIRST_WITH_BFLOAT);
    cw_value a = cw_in_register(l, halves(l, &first)), b = cw_in_register(l, halves(l, &second));
    const char *modifiers = cw_joined(l, CW_MOD_FTZ, CW_MOD_NAN, CW_MOD_MODE);
    cw_write(l, &l->arg[0],
             cw_extreme(l, cw_format(l->kernel->arena, "%s%s", modifiers, type_of(l)), a, b, &l->arg[3]));
}

// `sources` are the two pairs and the predicate to combine with.
static void compare_halves(cw_lifter *l, const cw_operand *sources, cw_value *results)
{
    cw_value a = cw_in_register(l, halves(l, &sources[0])), b = cw_in_register(l, halves(l, &sources[1]));
    cw_require(l, is_bfloat(l) ? CW_HOPPER : 0);
    results[1] = cw_ir_value(l->ir, CW_BIT);
    results[0] = cw_compute(l, CW_BIT, "setp%s%s%s %r|%o, %v, %v", cw_ptx(l, CW_MOD_COMPARE),
                            cw_ptx(l, CW_MOD_FTZ), type_of(l), results[1], a, b);
    for (int i = 0; i < 2; i++)
        results[i] = cw_combine(l, results[i], &sources[2]);
}

void cw_lift_half_compare(cw_lifter *l)
{
    cw_value results[2];
    compare_halves(l, &l->arg[2], results);
    for (int i = 0; i < 2; i++)
        cw_write(l, &l->arg[i], results[i]);
}

void cw_lift_half_set(cw_lifter *l)
{
    uint32_t truth = !cw_mod(l, CW_MOD_MODE) ? 0xffff : is_bfloat(l) ? 0x3f80 : 0x3c00;
    cw_value results[2];
    if (cw_is_fixed(&l->arg[3], true) && !cw_mod(l, CW_MOD_LOGIC)) {
        cw_value a = cw_in_register(l, halves(l, &l->arg[1])), b = cw_in_register(l, halves(l, &l->arg[2]));
        cw_require(l, is_bfloat(l) ? CW_HOPPER : 0);
        cw_write(l, &l->arg[0],
                 cw_compute(l, CW_B32, "set%s%s%s%s %r, %v, %v", cw_ptx(l, CW_MOD_COMPARE),
                            cw_ptx(l, CW_MOD_FTZ), cw_mod(l, CW_MOD_MODE) ? type_of(l) : ".u32", type_of(l),
                            a, b));
        return;
    }
    compare_halves(l, &l->arg[1], results);
    for (int i = 0; i < 2; i++)
        results[i] = cw_either(l, results[i], cw_number(l, truth << 16 * i), CW_ZERO);
    cw_write(l, &l->arg[0], cw_compute(l, CW_B32, "or.b32 %r, %v, %v", results[0], results[1]));
}

void cw_lift_approximate_half(cw_lifter *l)
{
    const char *name = cw_ptx(l, CW_MOD_MODE) + 1, *type = cw_ptx(l, CW_MOD_TYPE);
    bool bfloat = cw_equal(type, ".bf16");
    cw_require(l, bfloat ? CW_HOPPER : 75);
    cw_write(l, &l->arg[0],
             cw_compute(l, CW_B16, "%s.approx%s%s %r, %v", name,
                        bfloat && cw_equal(name, "ex2") ? ".ftz" : "", type, cw_half(l, &l->arg[1])));
}

void cw_lift_pack_halves(cw_lifter *l)
{
    cw_value high = cw_float(l, &l->arg[1]), low = cw_float(l, &l->arg[2]), result;
    const char *rounding = cw_ptx(l, CW_MOD_ROUND);
    if (cw_virtual_sm(l) >= FIRST_WITH_BFLOAT) {
        if (cw_mod(l, CW_MOD_SAT))
            cw_require_version(l, 8, 1);
        result = cw_compute(l, CW_B32, "cvt%s%s%s%s.f32 %r, %f, %f", rounding, cw_ptx(l, CW_MOD_RELU),
                            cw_ptx(l, CW_MOD_SAT), type_of(l), high, low);
    } else {
        low = cw_compute(l, CW_B16, "cvt%s.f16.f32 %r, %f", rounding, low);
        result = side_by_side(l, low, cw_compute(l, CW_B16, "cvt%s.f16.f32 %r, %f", rounding, high));
    }
    cw_write(l, &l->arg[0], result);
}

void cw_lift_merge_half(cw_lifter *l)
{
    cw_value low =
        cw_compute(l, CW_B16, "cvt%s.f16.f32 %r, %f", cw_ptx(l, CW_MOD_ROUND), cw_word(l, &l->arg[1], 0));
    cw_write(l, &l->arg[0],
             side_by_side(l, low, cw_half_word(l, cw_word(l, &l->arg[2], 0), cw_mod(l, CW_MOD_HIGH))));
}

void cw_lift_round_to_tf32(cw_lifter *l)
{
    cw_require(l, CW_HOPPER);
    cw_write(l, &l->arg[0],
             cw_compute(l, CW_B32, "cvt%s%s.tf32.f32 %r, %f", cw_ptx(l, CW_MOD_ROUND), cw_ptx(l, CW_MOD_RELU),
                        cw_word(l, &l->arg[1], 0)));
}

static void require_eights(cw_lifter *l)
{
    cw_require(l, CW_ADA);
    if (cw_virtual_sm(l) < CW_HOPPER)
        cw_require_version(l, 8, 1);
}

// Two floats, or a pair of halves, become two 8-bit floats. The last operand gives the upper half.
void cw_lift_pack_eights(cw_lifter *l)
{
    size_t last = l->instruction->form->operand_count - 1;
    cw_value first = cw_in_register(l, cw_word(l, &l->arg[1], 0)), second = cw_word(l, &l->arg[2], 0);
    require_eights(l);
    cw_value low = cw_compute(
        l, CW_B16, last == 3 ? "cvt.rn.satfinite%s%s.f32 %r, %f, %f" : "cvt.rn.satfinite%s%s.f16x2 %r, %v",
        cw_ptx(l, CW_MOD_RELU), cw_ptx(l, CW_MOD_TYPE), first, second);
    cw_write(l, &l->arg[0],
             side_by_side(l, low, cw_half_word(l, cw_word(l, &l->arg[last], 0), cw_mod(l, CW_MOD_HIGH))));
}

void cw_lift_unpack_eights(cw_lifter *l)
{
    cw_value pair = cw_half_word(l, cw_word(l, &l->arg[1], 0), cw_mod(l, CW_MOD_HIGH));
    require_eights(l);
    cw_write(l, &l->arg[0],
             cw_compute(l, CW_B32, "cvt.rn%s.f16x2%s %r, %v", cw_ptx(l, CW_MOD_RELU), cw_ptx(l, CW_MOD_FROM),
                        pair));
}
