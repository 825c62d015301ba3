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

// The name of the reference whose handle the loader would put at that word of bank 0, or NULL.
static const char *reference_at(const cw_lifter *l, uint32_t offset)
{
    const cw_relocation *relocation = cw_relocation_at(l->kernel->symbol->part->parameters, offset, 1);
    bool found =
        relocation && relocation->kind == CW_TEXTURE_HANDLE && relocation->symbol->kind == CW_SYMBOL_TEXTURE;
    return found ? relocation->symbol->name : NULL;
}

static cw_value handle_in_bank(cw_lifter *l, uint32_t offset)
{
    const char *reference = reference_at(l, offset);
    l->kernel->shares_variables |= reference != NULL;
    if (reference)
        return cw_compute(l, CW_B64, "mov.u64 %r, %s", reference);
    return cw_pair(l, cw_constant_word(l, 0, offset), CW_ZERO);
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
    cw_value handle = by_register ? cw_pair(l, sources[position_count], CW_ZERO)
                                  : handle_in_bank(l, 4 * (uint32_t)arg[6].value);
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
