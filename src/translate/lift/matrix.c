// Tensor cores. Each instruction is one of PTX, whose fragments lie in the same registers.
#include <stdlib.h>
#include <string.h>

#include "translate/lift/lifter.h"

enum { WARP_BITS = 32 * 32, COLUMNS = 8, LONGEST_FRAGMENT = 8, FIRST_WITH_MATRICES = 75 };

typedef struct {
    cw_value values[LONGEST_FRAGMENT];
    unsigned count;
} fragment;

// Of a type such as ".tf32" or ".e4m3".
static unsigned bits_of(const char *type)
{
    return type[1] == 'e' ? 8 : (unsigned)strtoul(type + strcspn(type, "123456789"), NULL, 10);
}

static fragment read_fragment(cw_lifter *l, const cw_operand *operand, unsigned elements, const char *type)
{
    unsigned width = bits_of(type) == 64 ? 2 : 1;
    fragment part = {.count = elements * bits_of(type) / WARP_BITS / width};
    if (!part.count || part.count > (width == 2 ? LONGEST_FRAGMENT : 4)) {
        cw_unsupported(l, "in a shape that PTX lacks");
        part.count = 1;
    }
    for (unsigned i = 0; i < part.count; i++) {
        cw_value word = cw_word(l, operand, width * i);
        part.values[i] =
            cw_in_register(l, width == 2 ? cw_pair(l, word, cw_word(l, operand, 2 * i + 1)) : word);
    }
    return part;
}

static const char *type_or(cw_lifter *l, cw_modifier_role role, const char *usual)
{
    return *cw_ptx(l, role) ? cw_ptx(l, role) : usual;
}

// The first compiler joins the steps of older PTX into shapes that its virtual architecture lacks.
static void check_target(cw_lifter *l, unsigned rows, unsigned depth, const char *type, bool sparse)
{
    bool of_turing =
        cw_equal(type, ".f16") ? depth == 8 : rows == 8 && bits_of(type) <= 8 && !cw_mod(l, CW_MOD_LOGIC);
    cw_require(l, of_turing && !sparse ? FIRST_WITH_MATRICES : CW_AMPERE);
    if (type[1] == 'e') {
        cw_require(l, CW_ADA);
        cw_require_version(l, 8, depth == 32 && cw_mod(l, CW_MOD_TYPE) ? 4 : 7);
    }
}

void cw_lift_matrix_product(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    const char *shape = cw_ptx(l, CW_MOD_MODE), *type = type_or(l, CW_MOD_TYPE, ".s32"),
               *first = cw_ptx(l, CW_MOD_FROM), *second = type_or(l, CW_MOD_SECOND, first);
    unsigned rows = bits_of(shape), depth = bits_of(strchr(shape, 'k'));
    bool sparse = arg[4].kind != CW_ARG_NONE;
    check_target(l, rows, depth, first, sparse);
    fragment a = read_fragment(l, &arg[1], rows * depth >> sparse, first),
             b = read_fragment(l, &arg[2], depth * COLUMNS, second),
             c = read_fragment(l, &arg[3], rows * COLUMNS, type), d = c;
    cw_value pattern = sparse ? cw_in_register(l, cw_word(l, &arg[4], 0)) : CW_UNDEFINED;
    for (unsigned i = 0; i < d.count; i++)
        d.values[i] = cw_output(l, cw_info(l, c.values[i])->width, true);
    cw_perform(l, CW_PURE,
               sparse ? "mma.sp.sync.aligned%s.row.col%s%s%s%s%s%s%s {%O}, {%V}, {%V}, {%V}, %v, %d"
                      : "mma.sync.aligned%s.row.col%s%s%s%s%s%s%s {%O}, {%V}, {%V}, {%V}",
               shape, cw_ptx(l, CW_MOD_SAT), cw_ptx(l, CW_MOD_ROUND), type, first, second, type,
               cw_ptx(l, CW_MOD_LOGIC), d.values, d.count, a.values, a.count, b.values, b.count, c.values,
               c.count, pattern, (int)arg[5].value);
    unsigned width = bits_of(type) == 64 ? 2 : 1;
    for (unsigned i = 0; i < d.count && !cw_is_discarded(&arg[0]); i++)
        cw_write(l,
                 &(cw_operand){CW_ARG_REGISTER,
                               .number = (uint8_t)CW_MIN(arg[0].number + width * i, (unsigned)CW_RZ)},
                 d.values[i]);
}

void cw_lift_load_matrices(cw_lifter *l)
{
    cw_access at = cw_shared_address(l, &l->arg[1]);
    unsigned count = 1U << cw_mod(l, CW_MOD_SIZE);
    cw_value words[4];
    cw_require(l, FIRST_WITH_MATRICES);
    cw_outputs(l, words, count, true);
    cw_perform(l, CW_EFFECT, "ldmatrix.sync.aligned.m8n8%s%s.shared.b16 {%O}, [%v+%d]",
               cw_ptx(l, CW_MOD_SIZE), cw_ptx(l, CW_MOD_MODE), words, count, at.base, at.offset);
    cw_write_words(l, &l->arg[0], words, count);
}

void cw_lift_store_matrices(cw_lifter *l)
{
    cw_access at = cw_shared_address(l, &l->arg[0]);
    unsigned count = 1U << cw_mod(l, CW_MOD_SIZE);
    cw_value words[4];
    cw_require(l, CW_HOPPER);
    cw_read_words(l, &l->arg[1], words, count);
    cw_perform(l, CW_SHARED_STORE, "stmatrix.sync.aligned.m8n8%s%s.shared.b16 [%v+%d], {%V}",
               cw_ptx(l, CW_MOD_SIZE), cw_ptx(l, CW_MOD_MODE), at.base, at.offset, words, count);
}

void cw_lift_transpose(cw_lifter *l)
{
    cw_value word = cw_in_register(l, cw_word(l, &l->arg[1], 0)), result = cw_output(l, CW_B32, true);
    cw_require(l, FIRST_WITH_MATRICES);
    cw_require_version(l, 7, 8);
    cw_perform(l, CW_PURE, "movmatrix.sync.aligned.m8n8.trans.b16 %o, %v", result, word);
    cw_write(l, &l->arg[0], result);
}
