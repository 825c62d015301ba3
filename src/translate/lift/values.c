#include "translate/lift/lifter.h"

cw_value cw_tag(cw_lifter *l, cw_value value, cw_derivation origin, cw_value a, cw_value b, uint64_t number)
{
    cw_value_info *info = cw_info(l, value);
    info->origin = (uint8_t)origin;
    info->a = a;
    info->b = b;
    info->number = number;
    return value;
}

cw_value cw_number(cw_lifter *l, uint32_t number)
{
    if (number == 0 || number == UINT32_MAX)
        return number ? CW_ONES : CW_ZERO;
    return cw_tag(l, cw_ir_value(l->ir, CW_B32), CW_IS_CONSTANT, 0, 0, number);
}

cw_value cw_number64(cw_lifter *l, uint64_t number)
{
    return cw_tag(l, cw_ir_value(l->ir, CW_B64), CW_IS_CONSTANT, 0, 0, number);
}

bool cw_is_number(const cw_lifter *l, cw_value value, uint64_t number)
{
    return cw_is(l, value, CW_IS_CONSTANT) && cw_info(l, value)->number == number;
}

bool cw_same(const cw_lifter *l, cw_value a, cw_value b)
{
    return a == b || (cw_is(l, a, CW_IS_CONSTANT) && cw_is_number(l, b, cw_info(l, a)->number));
}

cw_value cw_compute(cw_lifter *l, cw_width width, const char *format, ...)
{
    cw_value result = cw_ir_value(l->ir, width);
    va_list args;
    va_start(args, format);
    cw_ir_statement(l->ir, CW_PURE, CW_ALWAYS, result, format, args);
    va_end(args);
    return result;
}

void cw_perform(cw_lifter *l, cw_statement_kind kind, const char *format, ...)
{
    if (l->guard == CW_NEVER)
        return;
    va_list args;
    va_start(args, format);
    cw_ir_statement(l->ir, kind, l->guard, CW_UNDEFINED, format, args);
    va_end(args);
    if (kind != CW_PURE)
        l->slots[CW_SLOT_ORDERED] = CW_ZERO;
}

cw_value cw_varying(cw_lifter *l, cw_value value)
{
    cw_info(l, value)->varies = true;
    return value;
}

cw_value cw_output(cw_lifter *l, cw_width width, bool varies)
{
    cw_value value =
        cw_tag(l, cw_ir_value(l->ir, width), l->guard == CW_ALWAYS ? CW_IS_COMPUTED : CW_IS_LOADED, 0, 0, 0);
    return varies ? cw_varying(l, value) : value;
}

void cw_outputs(cw_lifter *l, cw_value *words, unsigned count, bool varies)
{
    for (unsigned i = 0; i < count; i++)
        words[i] = cw_output(l, CW_B32, varies);
}

cw_value cw_forbidden(cw_lifter *l, cw_width width, const char *reason)
{
    CW_PUSH(l->ir->arena, l->ir->reasons, reason);
    return cw_tag(l, cw_ir_value(l->ir, width), CW_IS_FORBIDDEN, 0, 0, l->ir->reasons.count - 1);
}

cw_value cw_in_register(cw_lifter *l, cw_value value)
{
    static const char *const types[] = {"pred", "b16", "b32", "b64"};
    cw_width width = cw_info(l, value)->width;
    if (value != CW_UNDEFINED && !cw_is(l, value, CW_IS_CONSTANT))
        return value;
    return cw_compute(l, width, "mov.%s %r, %v", types[width], value);
}

cw_value cw_not(cw_lifter *l, cw_value predicate)
{
    if (predicate == CW_ALWAYS || predicate == CW_NEVER)
        return predicate == CW_ALWAYS ? CW_NEVER : CW_ALWAYS;
    if (cw_is(l, predicate, CW_IS_NOT))
        return cw_info(l, predicate)->a;
    return cw_tag(l, cw_compute(l, CW_BIT, "not.pred %r, %v", predicate), CW_IS_NOT, predicate, 0, 0);
}

cw_value cw_and(cw_lifter *l, cw_value a, cw_value b)
{
    if (a == CW_NEVER || b == CW_ALWAYS || a == b)
        return a;
    return b == CW_NEVER || a == CW_ALWAYS ? b : cw_compute(l, CW_BIT, "and.pred %r, %v, %v", a, b);
}

void cw_trap_if(cw_lifter *l, cw_value condition)
{
    cw_value guard = l->guard;
    l->guard = cw_and(l, guard, condition);
    cw_perform(l, CW_EFFECT, "trap");
    l->guard = guard;
}

cw_value cw_or(cw_lifter *l, cw_value a, cw_value b)
{
    if (a == CW_ALWAYS || b == CW_NEVER || a == b)
        return a;
    return b == CW_ALWAYS || a == CW_NEVER ? b : cw_compute(l, CW_BIT, "or.pred %r, %v, %v", a, b);
}

cw_value cw_either(cw_lifter *l, cw_value predicate, cw_value yes, cw_value no)
{
    if (predicate == CW_NEVER || yes == CW_UNDEFINED)
        return no;
    if (predicate == CW_ALWAYS || no == CW_UNDEFINED || cw_same(l, yes, no))
        return yes;
    cw_width width = cw_info(l, yes)->width;
    cw_value choice;
    if (width == CW_BIT) {
        cw_value first = cw_and(l, predicate, yes), second = cw_and(l, cw_not(l, predicate), no);
        if (first == CW_NEVER || second == CW_NEVER)
            choice = cw_compute(l, CW_BIT, "mov.pred %r, %v", cw_or(l, first, second));
        else
            choice = cw_compute(l, CW_BIT, "or.pred %r, %v, %v", first, second);
    } else {
        bool opposite = cw_is(l, predicate, CW_IS_NOT);
        choice =
            cw_compute(l, width, "selp.b%d %r, %v, %v, %v", width == CW_B64 ? 64 : 32, opposite ? no : yes,
                       opposite ? yes : no, opposite ? cw_info(l, predicate)->a : predicate);
    }
    cw_info(l, choice)->c = no;
    return cw_tag(l, choice, CW_IS_CHOICE, predicate, yes, 0);
}

static cw_value without_not(const cw_lifter *l, cw_value predicate, bool *truth)
{
    if (!cw_is(l, predicate, CW_IS_NOT))
        return predicate;
    *truth = !*truth;
    return cw_info(l, predicate)->a;
}

cw_value cw_given(const cw_lifter *l, cw_value value, cw_value predicate, bool truth)
{
    if (!cw_is(l, value, CW_IS_CHOICE))
        return value;
    const cw_value_info *choice = cw_info(l, value);
    if (without_not(l, choice->a, &truth) != without_not(l, predicate, &truth))
        return value;
    return truth ? choice->b : choice->c;
}

void cw_split_pair(cw_lifter *l, cw_value pair, cw_value *low, cw_value *high)
{
    if (cw_is(l, pair, CW_IS_CONSTANT)) {
        *low = cw_number(l, (uint32_t)cw_info(l, pair)->number);
        *high = cw_number(l, (uint32_t)(cw_info(l, pair)->number >> 32));
        return;
    }
    *high = cw_tag(l, cw_ir_value(l->ir, CW_B32), CW_IS_HIGH, pair, 0, 0);
    *low = cw_tag(l, cw_compute(l, CW_B32, "mov.b64 {%r, %o}, %v", *high, pair), CW_IS_LOW, pair, 0, 0);
}

cw_value cw_high_word(cw_lifter *l, cw_value pair)
{
    cw_value low, high;
    cw_split_pair(l, pair, &low, &high);
    return high;
}

bool cw_belong_together(const cw_lifter *l, cw_value low, cw_value high)
{
    const cw_value_info *first = cw_info(l, low), *second = cw_info(l, high);
    switch (second->origin) {
    case CW_IS_CONSTANT:
        return first->origin == CW_IS_CONSTANT;
    case CW_IS_HIGH:
        return first->origin == CW_IS_LOW && first->a == second->a;
    case CW_IS_SIGN:
        return second->a == low;
    case CW_IS_FUNNELLED:
        return first->origin == CW_IS_SHIFTED && first->a == second->a && first->number == second->number;
    case CW_IS_PARAMETER: // `a` says that a pair can be loaded from here, and `b` which parameter it is in
        return first->origin == CW_IS_PARAMETER && first->a && first->number + 4 == second->number;
    default:
        return false;
    }
}

static cw_value unshifted_pair(cw_lifter *l, cw_value low, cw_value high)
{
    cw_value_info first = *cw_info(l, low), second = *cw_info(l, high);
    if (!cw_belong_together(l, low, high) || second.origin == CW_IS_FUNNELLED)
        return high == CW_ZERO ? cw_compute(l, CW_B64, "cvt.u64.u32 %r, %v", low)
                               : cw_compute(l, CW_B64, "mov.b64 %r, {%v, %v}", low, high);
    switch (second.origin) {
    case CW_IS_CONSTANT:
        return cw_number64(l, first.number | second.number << 32);
    case CW_IS_HIGH:
        return second.a;
    case CW_IS_SIGN:
        return cw_compute(l, CW_B64, "cvt.s64.s32 %r, %v", low);
    default:
        return cw_compute(l, CW_B64, "ld.param.b64 %r, [$$p%d+%d]", (int)first.b,
                          (int)(first.number - l->kernel->parameters.items[first.b].offset));
    }
}

cw_value cw_pair(cw_lifter *l, cw_value low, cw_value high)
{
    cw_value_info second = *cw_info(l, high);
    if (second.origin != CW_IS_FUNNELLED || !cw_belong_together(l, low, high))
        return unshifted_pair(l, low, high);
    return cw_compute(l, CW_B64, "shl.b64 %r, %v, %d", unshifted_pair(l, second.a, second.b),
                      (int)second.number);
}

cw_value cw_half_word(cw_lifter *l, cw_value word, bool high)
{
    return cw_compute(l, CW_B16, high ? "mov.b32 {_, %r}, %v" : "mov.b32 {%r, _}, %v",
                      cw_in_register(l, word));
}

cw_value cw_sign_word(cw_lifter *l, cw_value word)
{
    return cw_tag(l, cw_compute(l, CW_B32, "shr.s32 %r, %v, 31", word), CW_IS_SIGN, word, 0, 0);
}

static bool is_short_shift(const cw_lifter *l, cw_value by)
{
    return cw_is(l, by, CW_IS_CONSTANT) && cw_info(l, by)->number < 32;
}

cw_value cw_shift_left(cw_lifter *l, cw_value word, cw_value by)
{
    cw_value shifted = cw_compute(l, CW_B32, "shl.b32 %r, %v, %v", word, by);
    return is_short_shift(l, by) ? cw_tag(l, shifted, CW_IS_SHIFTED, word, 0, cw_info(l, by)->number)
                                 : shifted;
}

cw_value cw_funnel_left(cw_lifter *l, cw_value low, cw_value high, cw_value by)
{
    cw_value shifted = cw_compute(l, CW_B32, "shf.l.clamp.b32 %r, %v, %v, %v", low, high, by);
    return is_short_shift(l, by) ? cw_tag(l, shifted, CW_IS_FUNNELLED, low, high, cw_info(l, by)->number)
                                 : shifted;
}
