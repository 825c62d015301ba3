// Texture fetches, by an object or by one of the module's references.
#include "translate/lift/lifter.h"

enum { LEVEL_GIVEN = 3, DIMENSIONS = 3, LAYERED = 4, MOST_SOURCES = 6 };

// The layer and the coordinates come first, then the handle and the level. Those two parts have a register
// operand each; in the scalar form (SCR) the operands have half of them each.
static void read_sources(cw_lifter *l, unsigned position_count, unsigned count, cw_value *sources)
{
    unsigned in_first = cw_mod(l, CW_MOD_WIDE) ? (count + 1) / 2 : position_count;
    if (cw_mod(l, CW_MOD_WIDE) && count > 4)
        cw_unsupported(l, "with too many scalar operands");
    for (unsigned i = 0; i < count; i++)
        sources[i] = cw_in_register(l, i < in_first ? cw_word(l, &l->arg[2], i % 4)
                                                    : cw_word(l, &l->arg[3], (i - in_first) % 4));
}

static cw_value long_handle(cw_lifter *l, cw_value word)
{
    return cw_is(l, word, CW_IS_HANDLE) ? cw_info(l, word)->a : cw_pair(l, word, CW_ZERO);
}

void cw_lift_texture(cw_lifter *l)
{
    static const char *const shapes[] = {"1d", "2d", "3d", NULL, "a1d", "a2d", NULL, NULL};
    const cw_operand *arg = l->arg;
    unsigned shape = (unsigned)arg[4].value, position_count = (shape & DIMENSIONS) + 1 + (shape >= LAYERED);
    bool by_register = arg[6].kind == CW_ARG_NONE, has_level = cw_mod(l, CW_MOD_MODE) == LEVEL_GIVEN;
    bool by_index = !l->instruction->form->by_role[CW_MOD_MODE];
    if (!shapes[shape]) {
        cw_unsupported(l, "on a cube map");
        return;
    }
    cw_value sources[MOST_SOURCES] = {0}, texel[4];
    unsigned count = position_count + by_register + has_level;
    read_sources(l, position_count, count, sources);
    cw_value handle =
        long_handle(l, by_register                     ? sources[position_count]
                       : arg[6].kind == CW_ARG_UNIFORM ? cw_word(l, &arg[6], 0)
                                                       : cw_constant_word(l, 0, 4 * (uint32_t)arg[6].value));
    if (arg[6].kind == CW_ARG_UNIFORM) // compilers leave the second word, for a sampler of its own, empty
        cw_trap_if(l, cw_compute(l, CW_BIT, "setp.ne.b32 %r, %v, 0", cw_word(l, &arg[6], 1)));
    cw_value level = has_level ? sources[count - 1] : cw_in_register(l, CW_ZERO), at[4];
    for (unsigned i = 0; i < 4; i++) {
        at[i] = sources[CW_MIN(i, position_count - 1)];
        texel[i] = cw_output(l, CW_B32, true);
    }
    cw_perform(l, CW_EFFECT,
               by_index ? "tex.%s.v4.u32.s32 {%o, %o, %o, %o}, [%v, {%v, %v, %v, %v}]"
                        : "tex.level.%s.v4.u32.f32 {%o, %o, %o, %o}, [%v, {%v, %v, %v, %v}], %v",
               shapes[shape], texel[0], texel[1], texel[2], texel[3], cw_in_register(l, handle), at[0], at[1],
               at[2], at[3], level);
    // The channels that are asked for fill two registers of one operand, and then of the other.
    for (unsigned channel = 0, filled = 0; channel < 4; channel++) {
        if (arg[5].value >> channel & 1) {
            cw_write_word(l, &arg[filled < 2], filled % 2, texel[channel]);
            filled++;
        }
    }
}
