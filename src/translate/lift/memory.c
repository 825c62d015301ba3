// Loads, stores and fences.
#include "translate/lift/lifter.h"

enum { SIZE_WORD = 4, SIZE_PAIR };

static cw_operand register_in(const cw_operand *memory, bool uniform)
{
    return (cw_operand){.kind = uniform ? CW_ARG_UNIFORM : CW_ARG_REGISTER,
                        .number = uniform ? memory->uniform : memory->number};
}

cw_access cw_long_address(cw_lifter *l, const char *space, const cw_operand *memory)
{
    cw_operand first = register_in(memory, false), second = register_in(memory, true);
    bool narrow = l->instruction->form->by_role[CW_MOD_WIDE] && !cw_mod(l, CW_MOD_WIDE);
    cw_value base = narrow ? cw_pair(l, cw_word(l, &first, 0), CW_ZERO) : cw_word64(l, &first);
    if (!cw_mod(l, CW_MOD_DESCRIPTOR) && !cw_is_discarded(&second)) {
        cw_value more = cw_word64(l, &second);
        base = cw_is_number(l, base, 0) ? more : cw_compute(l, CW_B64, "add.s64 %r, %v, %v", more, base);
    }
    return (cw_access){space, cw_in_register(l, base), (int)memory->value};
}

static cw_value plus(cw_lifter *l, cw_value a, cw_value b)
{
    return a == CW_ZERO ? b : b == CW_ZERO ? a : cw_compute(l, CW_B32, "add.s32 %r, %v, %v", a, b);
}

static cw_value short_index(cw_lifter *l, const cw_operand *memory)
{
    cw_operand first = register_in(memory, false), second = register_in(memory, true);
    cw_value index = cw_word(l, &first, 0);
    unsigned stride = cw_mod(l, CW_MOD_STRIDE);
    if (stride)
        index = cw_shift_left(l, index, cw_number(l, stride + 1));
    return plus(l, index, cw_word(l, &second, 0));
}

cw_access cw_shared_address(cw_lifter *l, const cw_operand *memory)
{
    cw_value index = short_index(l, memory);
    // That gives an offset from the start of the window, and the kernel's own memory no longer starts there.
    if (l->opens_shared_window && cw_machine_sm(l) < CW_HOPPER && cw_is(l, index, CW_IS_24_BITS))
        cw_unsupported(l, "on the low bits of a generic address");
    return (cw_access){".shared", plus(l, l->shared_base, index), (int)memory->value};
}

static cw_access local_address(cw_lifter *l, const cw_operand *memory)
{
    if (!l->kernel->stack)
        cw_unsupported(l, "but declares no stack");
    return (cw_access){".local", cw_in_register(l, short_index(l, memory)), (int)memory->value};
}

static unsigned word_count(cw_lifter *l)
{
    unsigned size = cw_mod(l, CW_MOD_SIZE);
    return size > SIZE_WORD ? 1U << (size - SIZE_WORD) : 1;
}

static void load(cw_lifter *l, cw_statement_kind kind, const char *before, cw_access at, const char *after,
                 bool varies)
{
    unsigned count = word_count(l);
    cw_value words[4];
    cw_outputs(l, words, count, varies);
    cw_perform(l, kind, count > 1 ? "ld%s%q%s%s%s {%O}, [%v+%d]" : "ld%s%q%s%s%s %O, [%v+%d]", before,
               at.space, after, cw_ptx(l, CW_MOD_SIZE), words, count, at.base, at.offset);
    cw_write_words(l, &l->arg[0], words, count);
}

static void store(cw_lifter *l, cw_statement_kind kind, const char *before, cw_access at, const char *after)
{
    unsigned count = word_count(l);
    cw_value words[4];
    for (unsigned i = 0; i < count; i++)
        words[i] = cw_word(l, &l->arg[1], i);
    cw_perform(l, kind, count > 1 ? "st%s%s%s%s [%v+%d], {%V}" : "st%s%s%s%s [%v+%d], %V", before, at.space,
               after, cw_ptx(l, CW_MOD_SIZE), at.base, at.offset, words, count);
}

static bool is_strong(cw_lifter *l)
{
    return *cw_ptx(l, CW_MOD_ORDER) && !cw_equal(cw_ptx(l, CW_MOD_ORDER), ".nc");
}

// Within a block, machine code needs no instruction to acquire, so any read may have done it.
const char *cw_ordering(cw_lifter *l, const char *scope, bool reads)
{
    return cw_format(l->kernel->arena, "%s%s", reads && cw_equal(scope, ".cta") ? ".acquire" : ".relaxed",
                     scope);
}

static const char *strength(cw_lifter *l)
{
    if (!is_strong(l))
        return "";
    return cw_virtual_sm(l) < CW_VOLTA
               ? ".volatile"
               : cw_ordering(l, cw_ptx(l, CW_MOD_ORDER), l->arg[0].kind != CW_ARG_MEMORY);
}

// Advice to the cache, which only a weak access can carry.
static const char *advice(cw_lifter *l)
{
    const char *cache = cw_ptx(l, CW_MOD_CACHE);
    return is_strong(l) ? "" : cache;
}

// A strong access to 64 bits must stay one access, which a vector need not.
static void load_long(cw_lifter *l, const char *space)
{
    cw_access at = cw_long_address(l, space, &l->arg[1]);
    const char *after = advice(l);
    if (is_strong(l) && cw_mod(l, CW_MOD_SIZE) == SIZE_PAIR) {
        cw_value pair = cw_output(l, CW_B64, true);
        cw_perform(l, CW_EFFECT, "ld%s%s.b64 %o, [%v+%d]", strength(l), space, pair, at.base, at.offset);
        cw_write(l, &l->arg[0], pair);
        return;
    }
    if (*space && cw_equal(cw_ptx(l, CW_MOD_ORDER), ".nc"))
        after = *after ? ".cs.nc" : ".nc";
    load(l, CW_EFFECT, strength(l), at, after, is_strong(l) || !*space);
}

static void store_long(cw_lifter *l, cw_statement_kind kind, const char *space)
{
    cw_access at = cw_long_address(l, space, &l->arg[0]);
    const char *after = advice(l);
    if (cw_equal(cw_ptx(l, CW_MOD_ORDER), ".nc"))
        cw_unsupported(l, "with the order of a load");
    if (is_strong(l) && cw_mod(l, CW_MOD_SIZE) == SIZE_PAIR)
        cw_perform(l, kind, "st%s%s.b64 [%v+%d], %v", strength(l), space, at.base, at.offset,
                   cw_word64(l, &l->arg[1]));
    else
        store(l, kind, strength(l), at, after);
}

void cw_lift_load_global(cw_lifter *l)
{
    load_long(l, ".global");
}

void cw_lift_load_generic(cw_lifter *l)
{
    load_long(l, "");
}

void cw_lift_store_global(cw_lifter *l)
{
    store_long(l, CW_EFFECT, ".global");
}

void cw_lift_store_generic(cw_lifter *l)
{
    store_long(l, CW_SHARED_STORE, "");
}

// Machine code does not say which accesses to shared memory were volatile, so all are, until proved quiet.
void cw_lift_load_shared(cw_lifter *l)
{
    load(l, CW_SHARED_LOAD, "", cw_shared_address(l, &l->arg[1]), "", false);
}

void cw_lift_store_shared(cw_lifter *l)
{
    store(l, CW_SHARED_STORE, ".volatile", cw_shared_address(l, &l->arg[0]), "");
}

void cw_lift_load_local(cw_lifter *l)
{
    load(l, CW_PURE, "", local_address(l, &l->arg[1]), "", true);
}

void cw_lift_store_local(cw_lifter *l)
{
    store(l, CW_EFFECT, "", local_address(l, &l->arg[0]), "");
}

static void load_known_constant(cw_lifter *l, unsigned bank, uint32_t offset)
{
    unsigned size = cw_mod(l, CW_MOD_SIZE);
    if (size >= SIZE_WORD) {
        for (unsigned i = 0; i < word_count(l); i++)
            cw_write_word(l, &l->arg[0], i, cw_constant_word(l, bank, offset + 4 * i));
        return;
    }
    cw_value word = cw_constant_word(l, bank, offset & ~3U);
    cw_write(l, &l->arg[0],
             cw_compute(l, CW_B32, "bfe.%s32 %r, %v, %d, %d", size & 1 ? "s" : "u", word,
                        (int)(offset % 4 * 8), size & 2 ? 16 : 8));
}

// The new module may lay out its variables differently, so an offset is looked up among the old places. Where
// the layout is the same, the compiler folds that away.
static cw_value variable_address(cw_lifter *l, cw_value offset)
{
    cw_symbol_list variables = l->kernel->unit->object.constants;
    cw_value shift = CW_UNDEFINED;
    if (!cw_can_list_constants(l)) {
        cw_unsupported(l, "to index more __constant__ variables than 256, or none");
        return offset;
    }
    CW_EACH(variable, variables) {
        int old = (int)(*variable)->offset;
        cw_value moved = cw_compute(l, CW_B32, "sub.s32 %r, %v, %d",
                                    cw_compute(l, CW_B32, "mov.u32 %r, %s", (*variable)->name), old);
        shift = cw_either(l, cw_compute(l, CW_BIT, "setp.ge.s32 %r, %v, %d", offset, old), moved, shift);
    }
    return plus(l, offset, shift);
}

static void load_literal(cw_lifter *l, cw_value index, int offset)
{
    const cw_part *literals = l->kernel->symbol->part->literals;
    if (!literals || !literals->bytes || !literals->size || literals->size > 65536 ||
        literals->relocations.count)
        cw_unsupported(l, "to index unknown literals");
    // They lie in global memory, as all kernels' together could overflow the constant bank.
    cw_value table = cw_tag(l, cw_compute(l, CW_B64, "mov.u64 %r, $$literals%d", l->kernel->number),
                            CW_IS_LITERALS, 0, 0, 0);
    cw_value base =
        cw_compute(l, CW_B64, "add.s64 %r, %v, %v", table, cw_pair(l, index, cw_sign_word(l, index)));
    cw_value first = (cw_value)l->ir->values.count;
    load(l, CW_PURE, "", (cw_access){".global", base, offset}, ".nc", false);
    if (cw_mod(l, CW_MOD_SIZE) == SIZE_WORD && l->guard == CW_ALWAYS)
        cw_tag(l, first, CW_IS_LITERAL, index, 0, (uint32_t)offset);
}

void cw_lift_load_constant(cw_lifter *l)
{
    const cw_operand *source = &l->arg[1];
    cw_value index = short_index(l, source);
    int offset = (int)source->value;
    if (cw_is(l, index, CW_IS_CONSTANT)) {
        load_known_constant(l, source->bank, (uint32_t)offset + (uint32_t)cw_info(l, index)->number);
    } else if (source->bank == 0 && l->kernel->parameters.count && !l->kernel->parameters_move) {
        // The parameters keep their offsets from the first.
        uint32_t first = l->kernel->unit->object.first_parameter + l->kernel->parameters.items->offset;
        cw_value base = plus(l, cw_compute(l, CW_B32, "mov.u32 %r, $$p0"), index);
        load(l, CW_PURE, "", (cw_access){".param", base, offset - (int)first}, "", false);
    } else if (source->bank == 2) {
        load_literal(l, index, offset);
    } else if (source->bank == 3) {
        cw_value base = variable_address(l, plus(l, index, cw_number(l, (uint32_t)offset)));
        load(l, CW_PURE, "", (cw_access){".const", base, 0}, "", false);
    } else {
        cw_unsupported(l, "to index an unknown bank");
    }
}

void cw_lift_test_space(cw_lifter *l)
{
    cw_access at = cw_long_address(l, "", &l->arg[2]);
    cw_value pointer = cw_compute(l, CW_B64, "add.s64 %r, %v, %d", at.base, at.offset);
    cw_require(l, cw_mod(l, CW_MOD_MODE) == 3 ? CW_HOPPER : 0);
    cw_write(l, &l->arg[0], cw_compute(l, CW_BIT, "isspacep%s %r, %v", cw_ptx(l, CW_MOD_MODE), pointer));
}

static void fence(cw_lifter *l, const char *semantics, const char *scope)
{
    if (cw_virtual_sm(l) >= CW_VOLTA)
        cw_perform(l, CW_EFFECT, "fence%s%s", semantics, scope);
    else
        cw_perform(l, CW_EFFECT, "membar%s", cw_equal(scope, ".gpu") ? ".gl" : scope);
}

void cw_lift_fence(cw_lifter *l)
{
    fence(l, cw_ptx(l, CW_MOD_MODE), cw_ptx(l, CW_MOD_ORDER));
    if (!cw_equal(cw_ptx(l, CW_MOD_ORDER), ".cta"))
        cw_set_slot(l, CW_SLOT_ORDERED, cw_number(l, CW_FENCED));
}

// Dropping the first-level cache ends a fence or a load that acquires. It does not say the scope.
void cw_lift_acquire(cw_lifter *l)
{
    if (!cw_is_number(l, cw_slot(l, CW_SLOT_ORDERED), CW_FENCED))
        fence(l, ".acq_rel", l->system_wide ? ".sys" : ".gpu");
}
