// Bank 0 holds what the driver tells a kernel, and then its parameters; bank 2 the compiler's literals; bank
// 3 the __constant__ variables; and bank 4 addresses.
#include "translate/lift/lifter.h"
#include "translate/module.h"

enum {
    GRID_SIZE = 0xc, // after the size of a block
    SHARED_WINDOW = 0x18,
    LOCAL_WINDOW = 0x20,
    STACK_TOP = 0x28,
    DYNAMIC_SHARED_SIZE = 0x2c,
    BANK_WINDOW = 0x40,
    CONSTANT_WINDOW = 0x50
};
// From sm_90 on. The sizes of a cluster are followed by their reciprocals and by the numbers of clusters.
enum {
    NEW_CONSTANT_WINDOW = 0xd0,
    IN_CLUSTER = 0x140,
    CLUSTER_SIZES = 0x144,
    CLUSTER_VOLUME = 0x188,
    PARAMETER_WINDOW = 0x198
};
enum { TENSOR_MAP_SIZE = 128, TENSOR_MAP_ALIGNMENT = 64 };

enum { MOST_LISTED_CONSTANTS = 256 };

static const char *const axes[] = {"x", "y", "z"};

static cw_value unknown_constant(cw_lifter *l, unsigned bank, uint32_t offset)
{
    return cw_forbidden(
        l, CW_B32, cw_format(l->kernel->arena, "it reads the unknown constant c[0x%x][0x%x]", bank, offset));
}

static cw_value word_of(cw_lifter *l, cw_value pair, bool high)
{
    cw_value words[2];
    cw_split_pair(l, pair, &words[0], &words[1]);
    return words[high];
}

static const char *shared_name(cw_lifter *l)
{
    return l->kernel->shared_size ? "$$shared" : "$$dynamic";
}

static cw_value shared_start(cw_lifter *l)
{
    return cw_compute(l, CW_B32, "mov.u32 %r, %s", shared_name(l));
}

cw_value cw_shared_base(cw_lifter *l)
{
    cw_value start = shared_start(l);
    if (cw_machine_sm(l) < CW_HOPPER)
        return start;
    // Here an address counts the driver's bytes too, and its top byte is the block's rank in its cluster.
    return cw_compute(l, CW_B32, "sub.s32 %r, %v, %d",
                      cw_compute(l, CW_B32, "and.b32 %r, %v, 0xffffff", start),
                      (int)l->kernel->unit->object.first_shared);
}

// The code takes a shared address for the low half of a generic one, so it traps on a GPU where that is not
// so.
cw_value cw_shared_window(cw_lifter *l)
{
    cw_value low, high, start = shared_start(l);
    cw_split_pair(l, cw_compute(l, CW_B64, "cvta.shared.u64 %r, %s", shared_name(l)), &low, &high);
    cw_trap_if(l, cw_compute(l, CW_BIT, "setp.ne.u32 %r, %v, %v",
                             cw_compute(l, CW_B32, "add.s32 %r, %v, %v", low, l->shared_base), start));
    return high;
}

// Older PTX knows no clusters, and the rank is then only wanted for addresses.
cw_value cw_cluster_rank(cw_lifter *l)
{
    if (cw_virtual_sm(l) >= CW_HOPPER)
        return cw_compute(l, CW_B32, "mov.u32 %r, %%cluster_ctarank");
    return cw_compute(l, CW_B32, "shr.u32 %r, %v, 24", shared_start(l));
}

cw_value cw_stack_bottom(cw_lifter *l)
{
    return l->kernel->stack ? cw_compute(l, CW_B32, "mov.u32 %r, $$stack") : CW_ZERO;
}

bool cw_can_list_constants(cw_lifter *l)
{
    size_t count = l->kernel->unit->object.constants.count;
    l->kernel->shares_variables = true;
    return count && count <= MOST_LISTED_CONSTANTS && cw_spend(l->kernel, 4 * count);
}

// The generic address of bank 3. Code adds the old offsets to it, so it traps if the variables have moved
// apart.
static cw_value constant_window(cw_lifter *l)
{
    cw_symbol_list variables = l->kernel->unit->object.constants;
    cw_value window = CW_UNDEFINED, moved = CW_NEVER;
    CW_EACH(variable, variables) {
        cw_value address = cw_compute(l, CW_B64, "mov.u64 %r, %s", (*variable)->name);
        address = cw_compute(l, CW_B64, "sub.s64 %r, %v, %d", address, (int)(*variable)->offset);
        if (window)
            moved = cw_or(l, moved, cw_compute(l, CW_BIT, "setp.ne.u64 %r, %v, %v", address, window));
        else
            window = address;
    }
    cw_trap_if(l, moved);
    return cw_compute(l, CW_B64, "cvta.const.u64 %r, %v", window);
}

// The generic address of the parameters, for __grid_constant__. A tensor map among them must stay aligned.
static cw_value parameter_window(cw_lifter *l, uint32_t offset_of_first)
{
    cw_kernel *kernel = l->kernel;
    cw_parameter *first = kernel->parameters.items;
    uint32_t start = kernel->unit->object.first_parameter;
    bool may_have_map = false;
    CW_EACH(parameter, kernel->parameters)
        may_have_map |= cw_machine_sm(l) >= CW_HOPPER && parameter->size >= TENSOR_MAP_SIZE &&
                        (start + parameter->offset) % TENSOR_MAP_ALIGNMENT == 0;
    bool anchored = first && (start + first->offset) % TENSOR_MAP_ALIGNMENT == 0;
    if (!first || cw_virtual_sm(l) < CW_VOLTA || (!anchored && (may_have_map || kernel->parameters_move)))
        return cw_forbidden(l, CW_B64,
                            "it takes the address of parameters that would lie otherwise on another GPU");
    if (may_have_map || kernel->parameters_move)
        first->alignment = CW_MAX(first->alignment, (uint32_t)TENSOR_MAP_ALIGNMENT);
    cw_require_version(l, 7, 7);
    return cw_compute(
        l, CW_B64, "sub.s64 %r, %v, %d",
        cw_compute(l, CW_B64, "cvta.param.u64 %r, %v", cw_compute(l, CW_B64, "mov.u64 %r, $$p0")),
        (int)(offset_of_first + first->offset));
}

// The code divides a block's index by multiplying it as a float. Rounding up makes that right below 2^22.
static cw_value cluster_reciprocal(cw_lifter *l, const char *axis)
{
    cw_value size = cw_compute(l, CW_B32, "mov.u32 %r, %%cluster_nctaid.%s", axis),
             blocks = cw_compute(l, CW_B32, "mov.u32 %r, %%nctaid.%s", axis);
    cw_value is_power =
        cw_compute(l, CW_BIT, "setp.eq.u32 %r, %v, 1", cw_compute(l, CW_B32, "popc.b32 %r, %v", size));
    cw_trap_if(l, cw_compute(l, CW_BIT, "setp.gt.u32 %r, %v, %v", blocks,
                             cw_either(l, is_power, cw_number(l, 1 << 24), cw_number(l, 1 << 22))));
    return cw_compute(l, CW_B32, "rcp.rp.f32 %r, %v", cw_compute(l, CW_B32, "cvt.rn.f32.u32 %r, %v", size));
}

// CW_UNDEFINED if the word is not about clusters.
static cw_value cluster_word(cw_lifter *l, uint32_t offset)
{
    uint32_t index = (offset - CLUSTER_SIZES) / 4;
    if (offset == IN_CLUSTER)
        return cw_either(l, cw_compute(l, CW_BIT, "mov.pred %r, %%is_explicit_cluster"), cw_number(l, 1),
                         CW_ZERO);
    if (offset == CLUSTER_VOLUME)
        return cw_compute(l, CW_B32, "mov.u32 %r, %%cluster_nctarank");
    if (index / 3 == 1)
        return cluster_reciprocal(l, axes[index % 3]);
    return index < 9 ? cw_compute(l, CW_B32, "mov.u32 %r, %%%s.%s",
                                  index < 3 ? "cluster_nctaid" : "nclusterid", axes[index % 3])
                     : CW_UNDEFINED;
}

static cw_value driver_word(cw_lifter *l, uint32_t offset)
{
    bool is_new = cw_machine_sm(l) >= CW_HOPPER;
    if (offset < SHARED_WINDOW)
        return cw_compute(l, CW_B32, "mov.u32 %r, %%%s.%s", offset < GRID_SIZE ? "ntid" : "nctaid",
                          axes[offset / 4 % 3]);
    if (offset < LOCAL_WINDOW && is_new)
        return offset & 4 ? cw_shared_window(l) : CW_ZERO;
    if (offset < LOCAL_WINDOW)
        return word_of(l, cw_compute(l, CW_B64, "cvta.shared.u64 %r, %s", shared_name(l)), offset & 4);
    if (offset < STACK_TOP)
        return word_of(l,
                       cw_compute(l, CW_B64, "cvta.local.u64 %r, %v", cw_in_register(l, cw_number64(l, 0))),
                       offset & 4);
    if (offset == STACK_TOP)
        return cw_compute(l, CW_B32, "add.u32 %r, %v, %d", cw_stack_bottom(l), (int)l->kernel->stack);
    if (offset == DYNAMIC_SHARED_SIZE)
        return cw_compute(l, CW_B32, "mov.u32 %r, %%dynamic_smem_size");
    if ((offset & ~4U) == (is_new ? PARAMETER_WINDOW : BANK_WINDOW))
        return word_of(l, parameter_window(l, is_new ? 0 : l->kernel->unit->object.first_parameter),
                       offset & 4);
    cw_value of_cluster = cw_virtual_sm(l) >= CW_HOPPER ? cluster_word(l, offset) : CW_UNDEFINED;
    if (of_cluster)
        return of_cluster;
    if ((offset & ~4U) == (is_new ? NEW_CONSTANT_WINDOW : CONSTANT_WINDOW) && cw_can_list_constants(l))
        return word_of(l, constant_window(l), offset & 4);
    // Among these is the descriptor of global memory, which loads and stores name but which cannot change
    // them.
    return cw_forbidden(
        l, CW_B32, cw_format(l->kernel->arena, "it reads the driver's own data at c[0x0][0x%x]", offset));
}

// The parameter that holds all of these bytes, or NULL.
static const cw_parameter *parameter_at(const cw_kernel *kernel, uint32_t offset, uint32_t size)
{
    size_t low = 0;
    for (size_t high = kernel->parameters.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (kernel->parameters.items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    const cw_parameter *found = low ? &kernel->parameters.items[low - 1] : NULL;
    return found && offset + size <= found->offset + found->size && found->offset % size == 0 ? found : NULL;
}

// These two load bytes that lie within one parameter or variable, and give CW_UNDEFINED for others.
static cw_value load_parameter(cw_lifter *l, uint32_t offset, uint32_t size)
{
    const cw_parameter *parameter = parameter_at(l->kernel, offset, size);
    if (!parameter)
        return CW_UNDEFINED;
    cw_value index = (cw_value)(parameter - l->kernel->parameters.items);
    cw_value value = cw_compute(l, CW_B32, "ld.param.u%d %r, [$$p%d+%d]", (int)size * 8, (int)index,
                                (int)(offset - parameter->offset));
    bool starts_pair = offset % 8 == 0 && parameter_at(l->kernel, offset, 8);
    return size == 4 ? cw_tag(l, value, CW_IS_PARAMETER, starts_pair, index, offset) : value;
}

static cw_value load_variable(cw_lifter *l, uint32_t offset, uint32_t size)
{
    const cw_symbol *variable = cw_symbol_before(l->kernel->unit->object.constants, offset);
    if (!variable || offset + size > variable->offset + variable->size || variable->offset % size)
        return CW_UNDEFINED;
    l->kernel->shares_variables = true;
    return cw_compute(l, CW_B32, "ld.const.u%d %r, [%s+%d]", (int)size * 8, variable->name,
                      (int)(offset - variable->offset));
}

// Small objects share a word. Padding reads as 0.
static cw_value piece_together(cw_lifter *l, cw_value (*load)(cw_lifter *, uint32_t, uint32_t),
                               uint32_t offset, uint32_t size)
{
    cw_value whole = load(l, offset, size);
    if (whole || size == 1)
        return whole ? whole : CW_ZERO;
    cw_value low = piece_together(l, load, offset, size / 2),
             high = piece_together(l, load, offset + size / 2, size / 2);
    if (high == CW_ZERO)
        return low;
    return cw_compute(l, CW_B32, "or.b32 %r, %v, %v", low,
                      cw_compute(l, CW_B32, "shl.b32 %r, %v, %d", high, (int)size * 4));
}

cw_value cw_relocated(cw_lifter *l, const cw_relocation *relocation, bool high)
{
    const cw_symbol *symbol = relocation->symbol;
    if (symbol->address && (relocation->addend || !symbol->kernel))
        return cw_number(l, high ? 0 : symbol->address + (uint32_t)relocation->addend);
    if (symbol->kind != CW_SYMBOL_GLOBAL && symbol->kind != CW_SYMBOL_CONSTANT)
        return cw_forbidden(l, CW_B32,
                            cw_format(l->kernel->arena, "it takes the address of %.200s", symbol->name));
    l->kernel->shares_variables |= !cw_is_private_constant(symbol);
    cw_value address = cw_compute(l, CW_B64, "cvta.%s.u64 %r, %s",
                                  symbol->kind == CW_SYMBOL_GLOBAL ? "global" : "const", symbol->name);
    if (relocation->addend)
        address = cw_compute(l, CW_B64, "add.s64 %r, %v, %v", address, cw_number64(l, relocation->addend));
    return word_of(l, address, high);
}

// A word of a bank whose contents are in the cubin.
static cw_value stored_word(cw_lifter *l, const cw_part *part, unsigned bank, uint32_t offset)
{
    if (!part || !part->bytes || offset + 4ULL > part->size)
        return unknown_constant(l, bank, offset);
    const cw_relocation *relocation = cw_relocation_at(part, offset & ~7U, 8);
    if (!relocation)
        return cw_number(l, cw_le32(part->bytes + offset));
    if (relocation->kind != CW_WHOLE_ADDRESS || relocation->offset % 8)
        return unknown_constant(l, bank, offset);
    return cw_relocated(l, relocation, offset & 4);
}

// The name of the reference whose handle the loader would put at that word of bank 0, or NULL.
static const char *texture_at(const cw_kernel *kernel, uint32_t offset)
{
    const cw_relocation *relocation = cw_relocation_at(kernel->symbol->part->parameters, offset, 1);
    bool found =
        relocation && relocation->kind == CW_TEXTURE_HANDLE && relocation->symbol->kind == CW_SYMBOL_TEXTURE;
    return found ? relocation->symbol->name : NULL;
}

cw_value cw_constant_word(cw_lifter *l, unsigned bank, uint32_t offset)
{
    const cw_kernel *kernel = l->kernel;
    uint32_t first = kernel->unit->object.first_parameter;
    const cw_symbol *last = cw_symbol_before(kernel->unit->object.constants, UINT64_MAX);
    if (offset % 4)
        return unknown_constant(l, bank, offset);
    const char *reference = bank == 0 ? texture_at(kernel, offset) : NULL;
    if (reference) {
        l->kernel->shares_variables = true;
        cw_value handle = cw_compute(l, CW_B64, "mov.u64 %r, %s", reference);
        return cw_tag(l, cw_compute(l, CW_B32, "cvt.u32.u64 %r, %v", handle), CW_IS_HANDLE, handle, 0, 0);
    }
    if (bank == 0 && offset < first)
        return driver_word(l, offset);
    if (bank == 0 && offset - first < kernel->parameter_size)
        return piece_together(l, load_parameter, offset - first, 4);
    if (bank == 3 && last && offset < last->offset + last->size)
        return piece_together(l, load_variable, offset, 4);
    return stored_word(l,
                       bank == 2   ? kernel->symbol->part->literals
                       : bank == 4 ? kernel->unit->object.addresses
                                   : NULL,
                       bank, offset);
}
