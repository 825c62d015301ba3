// The integer instructions of sm_90, which take a word or two 16-bit lanes.
#include <string.h>

#include "translate/lift/lifter.h"

static bool has_lanes(cw_lifter *l)
{
    return strchr(cw_ptx(l, CW_MOD_TYPE), 'x');
}

// The compiler also pairs the 16-bit operations of older PTX, which has no word for that.
static cw_value apply(cw_lifter *l, const char *operation, const char *type, cw_value a, cw_value b)
{
    if (!has_lanes(l))
        return cw_bound(l, operation, type, a, b);
    if (cw_virtual_sm(l) >= CW_HOPPER) {
        cw_require_hopper(l);
        return cw_compute(l, CW_B32, "%s%s %r, %v, %v", operation, type, cw_in_register(l, a),
                          cw_in_register(l, b));
    }
    cw_value lanes[2];
    for (int i = 0; i < 2; i++)
        lanes[i] = cw_compute(l, CW_B16, "%s.%s16 %r, %v, %v", operation, type[1] == 's' ? "s" : "u",
                              cw_half_word(l, a, i), cw_half_word(l, b, i));
    return cw_compute(l, CW_B32, "mov.b32 %r, {%v, %v}", lanes[0], lanes[1]);
}

static cw_value sum(cw_lifter *l)
{
    cw_value a = cw_word(l, &l->arg[1], 0), b = cw_word(l, &l->arg[2], 0);
    if (has_lanes(l) && l->arg[2].sign)
        cw_unsupported(l, "with negated lanes");
    if (has_lanes(l))
        return apply(l, "add", ".s16x2", a, b);
    return cw_compute(l, CW_B32, "%s.s32 %r, %v, %v", l->arg[2].sign ? "sub" : "add", a, b);
}

// The last operand picks the minimum.
static cw_value extreme(cw_lifter *l, cw_value a, const cw_operand *other)
{
    const char *type = cw_ptx(l, CW_MOD_TYPE);
    cw_value b = cw_word(l, other, 0), least = cw_truth(l, &l->arg[l->instruction->form->operand_count - 1]);
    if (other->sign)
        cw_unsupported(l, "with a negated bound");
    return cw_either(l, least, apply(l, "min", type, a, b), apply(l, "max", type, a, b));
}

static void write_extreme(cw_lifter *l, cw_value result)
{
    const char *type = cw_ptx(l, CW_MOD_TYPE);
    if (cw_mod(l, CW_MOD_RELU) && type[1] != 's')
        cw_unsupported(l, "to clamp an unsigned number");
    cw_write(l, &l->arg[0], cw_mod(l, CW_MOD_RELU) ? apply(l, "max", type, result, CW_ZERO) : result);
}

void cw_lift_lanes_add(cw_lifter *l)
{
    cw_write(l, &l->arg[0], sum(l));
}

void cw_lift_lanes_extreme(cw_lifter *l)
{
    cw_value result = extreme(l, cw_word(l, &l->arg[1], 0), &l->arg[2]);
    write_extreme(l, l->arg[4].kind == CW_ARG_NONE ? result : extreme(l, result, &l->arg[3]));
}

void cw_lift_lanes_add_extreme(cw_lifter *l)
{
    write_extreme(l, extreme(l, sum(l), &l->arg[3]));
}
