#include "repair/translated.h"

#include <string.h>

#include "data/libraries.h"
#include "format/cubin.h"
#include "translate/translate.h"

// Whether the refusal is told with the module. The others are told only if the kernel is used.
static bool is_told(const cw_refusal *kernel, cw_selection selection)
{
    return !selection.stubs || (selection.arrangement == CW_TOGETHER && !kernel->hollow);
}

static const char *refusal_of(const cw_translation *translation, cw_selection selection,
                              cw_repair_outcome *outcome)
{
    size_t told = 0;
    CW_EACH(kernel, translation->refused)
        told += is_told(kernel, selection);
    if (told && selection.arrangement == CW_APART) {
        outcome->hollow = translation->refused.items->hollow;
        return "it cannot be translated";
    }
    return told && told == translation->kernel_count ? "none of its kernels can be translated" : NULL;
}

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
    return refusal_of(translation, order->selection, outcome);
}

cw_built cw_repair_translate(cw_arena *arena, const cw_build_order *order)
{
    cw_translation translation = {0};
    cw_built built = {.is_final = true, .at_first_try = true};
    cw_repair_outcome *outcome = &built.outcome;
    outcome->refusal = translate(arena, order, &translation, outcome);
    cw_text stubs = {.arena = arena};
    CW_EACH(name, translation.stubs)
        cw_text_add_bytes(&stubs, *name, strlen(*name) + 1);
    cw_image ptx = {CW_PTX, translation.target, .ptx = translation.version, .stored_size = translation.size,
                    .size = translation.size};
    if (!outcome->refusal && order->only_translate) {
        outcome->target = ptx;
        built.ptx = (cw_slice){translation.ptx, translation.size};
    } else if (!outcome->refusal) {
        cw_build_order from_ptx = *order;
        from_ptx.translated = true;
        from_ptx.units =
            (cw_packed_units){&(cw_packed_unit){ptx, {translation.ptx, translation.size}, ""}, 1, 1};
        built = cw_repair_build(arena, &from_ptx);
    }
    built.stubs = (cw_slice){stubs.data, outcome->refusal ? 0 : stubs.size};
    outcome->deferred_count = translation.deferred_count;
    outcome->source = order->units.items->image;
    outcome->translated = true;
    outcome->kernel_count = translation.kernel_count;
    CW_EACH(kernel, translation.refused)
        if (is_told(kernel, order->selection) && outcome->lost_count++ < CW_MOST_LOST)
            CW_PUSH(arena, outcome->lost, (cw_lost_kernel){kernel->name, kernel->reason});
    return built;
}
