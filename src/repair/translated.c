#include "repair/translated.h"

#include "data/libraries.h"
#include "format/cubin.h"
#include "translate/translate.h"

// Returns the refusal, if there is one.
static const char *translate(cw_arena *arena, const cw_build_order *order, cw_translation *translation,
                             cw_repair_outcome *outcome)
{
    cw_unit cubin;
    cw_module module = {0};
    cw_error error;
    if (!cw_repair_unpack(arena, order->units.items, &cubin))
        return CW_DAMAGED_UNIT;
    cw_source source = cw_memory_source(cubin.bytes.data, cubin.bytes.size);
    if (!cw_cubin_read_kernels(arena, &source, SIZE_MAX, &module))
        return CW_DAMAGED_UNIT;
    const char *library = cw_library_of_kernels(arena, module.kernels);
    outcome->by_nvidia = library;
    if (library)
        return cw_format(arena, CW_LINKED_IN, library);
    if (!cw_translate(arena, cubin.bytes.data, cubin.bytes.size, order->selection, translation, &error))
        return cw_format(arena, "its machine code cannot be translated: %s", error.message);
    return translation->refused.count && translation->refused.count == translation->kernel_count
               ? "none of its kernels can be translated"
               : NULL;
}

cw_built cw_repair_translate(cw_arena *arena, const cw_build_order *order)
{
    cw_translation translation = {0};
    cw_built built = {.is_final = true, .at_first_try = true};
    cw_repair_outcome *outcome = &built.outcome;
    outcome->refusal = translate(arena, order, &translation, outcome);
    cw_image ptx = {CW_PTX, translation.target, .ptx = translation.version, .stored_size = translation.size,
                    .size = translation.size};
    if (!outcome->refusal && order->only_translate) {
        outcome->target = ptx;
        built.ptx = (cw_slice){translation.ptx, translation.size};
    } else if (!outcome->refusal) {
        cw_build_order from_ptx = *order;
        from_ptx.units =
            (cw_packed_units){&(cw_packed_unit){ptx, {translation.ptx, translation.size}, ""}, 1, 1};
        built = cw_repair_build(arena, &from_ptx);
    }
    outcome->source = order->units.items->image;
    outcome->translated = true;
    outcome->kernel_count = translation.kernel_count;
    CW_EACH(kernel, translation.refused)
        if (outcome->lost_count++ < CW_MOST_LOST)
            CW_PUSH(arena, outcome->lost, (cw_lost_kernel){kernel->name, kernel->reason});
    return built;
}
