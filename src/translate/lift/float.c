// Single and double precision, and conversions. Arithmetic always names its rounding, which forbids the
// compiler to contract it.
#include "translate/lift/lifter.h"

enum { ONE = 0x3f800000, EXPONENT_STEP = 0x00800000, INVERSE_TURN = 0x3e22f983, UNSCALED = 4, TO_ZERO = 3 };
enum { F16 = 1, F32, F64, BF16 };

static const char *single_modifiers(cw_lifter *l)
{
    return cw_joined(l, CW_MOD_ROUND, CW_MOD_FTZ, CW_MOD_SAT);
}

void cw_lift_float_add(cw_lifter *l)
{
    cw_apply(l, cw_float, "add", single_modifiers(l), ".f32");
}

void cw_lift_float_fma(cw_lifter *l)
{
    cw_apply(l, cw_float, "fma", single_modifiers(l), ".f32");
}

// FMUL.D2 and its kin scale the product by a power of two, and round once. So does scaling that factor first
// for which this is exact. If it is for neither, the product is 0 or infinite both ways.
static void scale_a_factor(cw_lifter *l, int power, cw_value *a, cw_value *b)
{
    if (cw_mod(l, CW_MOD_ROUND))
        cw_unsupported(l, "with both a scale and a directed rounding");
    cw_value size_a = cw_compute(l, CW_B32, "abs.f32 %r, %f", *a),
             size_b = cw_compute(l, CW_B32, "abs.f32 %r, %f", *b);
    cw_value first = cw_compute(l, CW_BIT, "setp.%s.f32 %r, %f, %f", power < 0 ? "gt" : "lt", size_a, size_b);
    cw_value chosen = cw_either(l, first, *a, *b),
             scale = cw_number(l, (uint32_t)(ONE + power * EXPONENT_STEP));
    *b = cw_either(l, first, *b, *a);
    *a = cw_compute(l, CW_B32, "mul.rn%s.f32 %r, %f, %f", cw_ptx(l, CW_MOD_FTZ), chosen, scale);
}

static void note_angle(cw_lifter *l, cw_value product, cw_value angle, cw_value factor)
{
    if (cw_is_number(l, factor, INVERSE_TURN))
        cw_tag(l, product, CW_IS_TURNS, angle, 0, 0);
    else if (cw_is_number(l, factor, INVERSE_TURN | 1U << 31))
        cw_tag(l, product, CW_IS_TURNS, cw_compute(l, CW_B32, "neg.f32 %r, %f", angle), 0, 0);
}

void cw_lift_float_multiply(cw_lifter *l)
{
    cw_value a = cw_float(l, &l->arg[1]), b = cw_float(l, &l->arg[2]);
    int power = (int)cw_mod(l, CW_MOD_MODE) - UNSCALED;
    if (power)
        scale_a_factor(l, power, &a, &b);
    cw_value product = cw_compute(l, CW_B32, "mul%s.f32 %r, %f, %f", single_modifiers(l), a, b);
    if (cw_mod(l, CW_MOD_ROUND) == TO_ZERO && !cw_mod(l, CW_MOD_SAT)) {
        note_angle(l, product, a, b);
        note_angle(l, product, b, a);
    }
    cw_write(l, &l->arg[0], product);
}

void cw_lift_float_extreme(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    cw_operand first = arg[1], second = arg[2];
    cw_check_extreme(l, &first, &second);
    cw_value a = cw_float(l, &first), b = cw_float(l, &second);
    const char *suffix =
        cw_format(l->kernel->arena, "%s.f32", cw_joined(l, CW_MOD_FTZ, CW_MOD_NAN, CW_MOD_MODE));
    cw_write(l, &arg[0], cw_extreme(l, suffix, a, b, &arg[3]));
}

static cw_value compare_floats(cw_lifter *l, const cw_operand *sources)
{
    cw_value a = cw_float(l, &sources[0]), b = cw_float(l, &sources[1]);
    return cw_compute(l, CW_BIT, "setp%s%s.f32 %r, %f, %f", cw_ptx(l, CW_MOD_COMPARE), cw_ptx(l, CW_MOD_FTZ),
                      a, b);
}

void cw_lift_float_compare(cw_lifter *l)
{
    cw_write_comparison(l, compare_floats(l, &l->arg[2]));
}

void cw_lift_float_set(cw_lifter *l)
{
    cw_value holds = cw_combine(l, compare_floats(l, &l->arg[1]), &l->arg[3]);
    cw_write(l, &l->arg[0], cw_either(l, holds, cw_number(l, ONE), CW_ZERO));
}

// FCHK sends a division down its slow path, which is right for all inputs. PTX lacks the test, so a stricter
// one stands in: both magnitudes must lie within 2^-48 to 2^48.
void cw_lift_check_division(cw_lifter *l)
{
    cw_value slow = CW_NEVER;
    for (int i = 1; i < 3; i++) {
        cw_value size = cw_compute(l, CW_B32, "abs.f32 %r, %f", cw_word(l, &l->arg[i], 0));
        slow = cw_or(l, slow, cw_compute(l, CW_BIT, "setp.ltu.f32 %r, %f, 0f27800000", size));
        slow = cw_or(l, slow, cw_compute(l, CW_BIT, "setp.gt.f32 %r, %f, 0f57800000", size));
    }
    cw_write(l, &l->arg[0], slow);
}

void cw_lift_approximate(cw_lifter *l)
{
    enum { COS, SIN, RCP64H = 6, RSQ64H, TANH = 9 };
    const cw_operand *source = &l->arg[1];
    unsigned function = cw_mod(l, CW_MOD_MODE);
    const char *name = cw_ptx(l, CW_MOD_MODE) + 1;
    cw_value input = cw_float(l, source), result;
    if (function == COS || function == SIN) {
        // The machine counts in turns, and PTX in radians.
        if (!cw_is(l, input, CW_IS_TURNS))
            cw_unsupported(l, "for the sine of an angle that is not in radians");
        result = cw_compute(l, CW_B32, "%s.approx.f32 %r, %f", name, cw_info(l, input)->a);
    } else if (function == RCP64H || function == RSQ64H) {
        input = cw_signed_float(l, source, cw_pair(l, CW_ZERO, cw_word(l, source, 0)));
        result = cw_high_word(l, cw_compute(l, CW_B64, "%s.approx.ftz.f64 %r, %f", name, input));
    } else {
        cw_require(l, function == TANH ? 75 : 0);
        result = cw_compute(l, CW_B32, "%s.approx%s.f32 %r, %f", name, function == TANH ? "" : ".ftz", input);
    }
    cw_write(l, &l->arg[0], result);
}

void cw_lift_double_add(cw_lifter *l)
{
    cw_apply(l, cw_double, "add", cw_ptx(l, CW_MOD_ROUND), ".f64");
}

void cw_lift_double_multiply(cw_lifter *l)
{
    cw_apply(l, cw_double, "mul", cw_ptx(l, CW_MOD_ROUND), ".f64");
}

void cw_lift_double_fma(cw_lifter *l)
{
    cw_apply(l, cw_double, "fma", cw_ptx(l, CW_MOD_ROUND), ".f64");
}

void cw_lift_double_compare(cw_lifter *l)
{
    cw_value a = cw_double(l, &l->arg[2]), b = cw_double(l, &l->arg[3]);
    cw_write_comparison(l, cw_compute(l, CW_BIT, "setp%s.f64 %r, %f, %f", cw_ptx(l, CW_MOD_COMPARE), a, b));
}

// The first predicate says that a is the minimum (or maximum), where -0 is below +0 and a NaN loses. The
// second says that both are NaN.
void cw_lift_double_order(cw_lifter *l)
{
    cw_value a = cw_double(l, &l->arg[2]), b = cw_double(l, &l->arg[3]);
    const char *test = cw_ptx(l, CW_MOD_MODE);
    cw_value a_is_nan = cw_compute(l, CW_BIT, "setp.nan.f64 %r, %f, %f", a, a);
    cw_value b_is_nan = cw_compute(l, CW_BIT, "setp.nan.f64 %r, %f, %f", b, b);
    cw_value equal = cw_compute(l, CW_BIT, "setp.eq.f64 %r, %f, %f", a, b);
    cw_value high_a = cw_high_word(l, a), high_b = cw_high_word(l, b);
    cw_value by_sign = cw_and(l, equal, cw_compute(l, CW_BIT, "setp%s.s32 %r, %v, %v", test, high_a, high_b));
    cw_value wins = cw_compute(l, CW_BIT, "setp%su.f64 %r, %f, %f", test, a, b);
    wins = cw_or(l, cw_and(l, wins, cw_not(l, a_is_nan)), by_sign);
    cw_value first = cw_combine(l, wins, &l->arg[4]),
             second = cw_combine(l, cw_and(l, a_is_nan, b_is_nan), &l->arg[4]);
    cw_write(l, &l->arg[0], first);
    cw_write(l, &l->arg[1], second);
}

static cw_value float_of_type(cw_lifter *l, const cw_operand *operand, unsigned type)
{
    cw_require(l, type == BF16 ? CW_HOPPER : 0);
    if (type == F16 || type == BF16)
        return cw_half(l, operand);
    if (operand->part)
        cw_unsupported(l, "on a part of a float");
    return type == F64 ? cw_double(l, operand) : cw_float(l, operand);
}

static cw_width width_of(unsigned type)
{
    return type == F64 ? CW_B64 : type == F32 ? CW_B32 : CW_B16;
}

static void convert(cw_lifter *l, cw_width width, const char *rounding, const char *to, const char *from,
                    cw_value value)
{
    cw_write(l, &l->arg[0],
             cw_compute(l, width, "cvt%s%s%s%s %r, %v", rounding, cw_ptx(l, CW_MOD_FTZ), to, from,
                        cw_in_register(l, value)));
}

void cw_lift_convert(cw_lifter *l)
{
    unsigned to = cw_mod(l, CW_MOD_TYPE), from = cw_mod(l, CW_MOD_FROM);
    if (to == from || (cw_mod(l, CW_MOD_FTZ) && (to == BF16 || from == BF16 || (to != F32 && from != F32))))
        cw_unsupported(l, "between unusual types");
    cw_require(l, to != BF16 ? 0 : from == F32 ? CW_AMPERE : CW_HOPPER);
    convert(l, width_of(to), width_of(to) <= width_of(from) ? cw_ptx(l, CW_MOD_ROUND) : "",
            cw_ptx(l, CW_MOD_TYPE), cw_ptx(l, CW_MOD_FROM), float_of_type(l, &l->arg[1], from));
}

void cw_lift_to_integer(cw_lifter *l)
{
    unsigned from = cw_mod(l, CW_MOD_FROM);
    bool wide = cw_mod(l, CW_MOD_TYPE) >= 6;
    // PTX turns a NaN into 0 for some types, and into the lowest integer for the others.
    if (cw_mod(l, CW_MOD_NAN) != (from != F64 && !wide) || (cw_mod(l, CW_MOD_FTZ) && from != F32))
        cw_unsupported(l, "with a result for NaN that PTX does not give");
    convert(l, wide ? CW_B64 : CW_B32, cw_ptx(l, CW_MOD_ROUND), cw_ptx(l, CW_MOD_TYPE),
            cw_ptx(l, CW_MOD_FROM), float_of_type(l, &l->arg[1], from));
}

void cw_lift_pack_bytes(cw_lifter *l)
{
    cw_value bytes[2];
    for (int i = 0; i < 2; i++)
        bytes[i] = cw_compute(l, CW_B32, "cvt%s%s.f32 %r, %f", cw_ptx(l, CW_MOD_ROUND),
                              cw_ptx(l, CW_MOD_TYPE), cw_float(l, &l->arg[i + 1]));
    cw_value packed = cw_compute(l, CW_B32, "prmt.b32 %r, %v, %v, 0x40", bytes[1], bytes[0]);
    cw_write(l, &l->arg[0],
             cw_compute(l, CW_B32, "prmt.b32 %r, %v, %v, 0x5410", packed, cw_word(l, &l->arg[3], 0)));
}

void cw_lift_from_integer(cw_lifter *l)
{
    const cw_operand *source = &l->arg[1];
    int bits = 8 << cw_mod(l, CW_MOD_FROM) / 2;
    cw_value value = bits == 64 ? cw_word64(l, source) : cw_word(l, source, 0);
    cw_require(l, cw_mod(l, CW_MOD_TYPE) == BF16 ? CW_HOPPER : 0);
    if (source->part * bits >= 32)
        cw_unsupported(l, "on an unknown part of an integer");
    else if (source->part)
        value = cw_compute(l, CW_B32, "shr.u32 %r, %v, %d", value, source->part * bits);
    convert(l, width_of(cw_mod(l, CW_MOD_TYPE)), cw_ptx(l, CW_MOD_ROUND), cw_ptx(l, CW_MOD_TYPE),
            cw_ptx(l, CW_MOD_FROM), value);
}

void cw_lift_round(cw_lifter *l)
{
    unsigned type = cw_mod(l, CW_MOD_TYPE) == BF16 ? BF16 : cw_mod(l, CW_MOD_TYPE) % 4;
    if (cw_mod(l, CW_MOD_FTZ) && type != F32)
        cw_unsupported(l, "flushing halves to zero");
    convert(l, width_of(type), cw_ptx(l, CW_MOD_ROUND), cw_ptx(l, CW_MOD_TYPE), cw_ptx(l, CW_MOD_TYPE),
            float_of_type(l, &l->arg[1], type));
}
