#include "translate/kernel.h"

enum {
    MOST_THREADS = 1024,
    LARGEST_PARAMETERS = 4352,
    LARGEST_SHARED = 48 * 1024,
    LARGEST_STACK = 512 * 1024
};

static const uint32_t USUAL_ALIGNMENT = 16; // every GPU gives the first parameter this much
static const unsigned FOR_ALL_WARPS = 32;   // registers

bool cw_refuse(cw_kernel *kernel, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!kernel->refusal)
        kernel->refusal = cw_vformat(kernel->arena, format, args);
    va_end(args);
    return false;
}

bool cw_spend(cw_kernel *kernel, size_t work)
{
    kernel->unit->work_left -= (int64_t)work;
    return kernel->unit->work_left >= 0 || cw_refuse(kernel, "its module takes too long to translate");
}

static int compare_parameters(const void *a, const void *b)
{
    return (int)((const cw_parameter *)a)->offset - (int)((const cw_parameter *)b)->offset;
}

static bool read_parameters(cw_kernel *kernel, const cw_part *attributes)
{
    cw_slice value;
    for (uint64_t at = 0; cw_next_attribute(attributes, CW_ATTRIBUTE_PARAMETER, &at, &value);)
        CW_PUSH(kernel->arena, kernel->parameters,
                (cw_parameter){cw_attribute_word(value, 1) >> 16, cw_attribute_word(value, 2) >> 18, 0});
    CW_SORT(kernel->parameters, compare_parameters);
    // A gap can only be alignment, which is how the PTX will say it. That counts from the start of the bank.
    uint32_t end = 0, first = kernel->unit->object.first_parameter;
    CW_EACH(parameter, kernel->parameters) {
        uint32_t offset = parameter->offset, most = (first + offset) & -(first + offset);
        if (!parameter->size || offset < end || offset - end >= most)
            return cw_refuse(kernel, "its parameters are laid out in an unknown way");
        for (parameter->alignment = CW_MIN(most, USUAL_ALIGNMENT); offset - end >= parameter->alignment;)
            parameter->alignment *= 2;
        kernel->parameters_move |= end && parameter->alignment > USUAL_ALIGNMENT;
        end = offset + parameter->size;
    }
    uint64_t at = 0;
    uint32_t bank = cw_next_attribute(attributes, CW_ATTRIBUTE_PARAMETER_BANK, &at, &value)
                        ? cw_attribute_word(value, 1)
                        : first;
    if (bank >> 16 > LARGEST_PARAMETERS)
        return cw_refuse(kernel, "it has more than 4 KiB of parameters");
    kernel->parameter_size = end;
    return bank == (end << 16 | first) || cw_refuse(kernel, "its parameters are laid out in an unknown way");
}

// Each of four schedulers has 512 registers a lane, and hands them out by eights.
static unsigned warps_for(unsigned registers)
{
    return 4 * (512 / ((CW_MAX(registers, 1U) + 7) & ~7U));
}

static unsigned threads_for(unsigned registers)
{
    return CW_MIN(32 * warps_for(registers), (unsigned)MOST_THREADS);
}

// The most registers that let as many blocks of that size run at once as these do.
static unsigned room_for(unsigned registers, unsigned warps)
{
    unsigned most = (CW_MAX(registers, FOR_ALL_WARPS) + 7) & ~7U;
    while (most < 256 && warps_for(most + 8) / warps == warps_for(most) / warps)
        most += 8;
    return CW_MIN(most, 255U);
}

// A compiler saves registers only where that lets another block run on its own GPU, whose shared memory may
// have allowed none. So the new one is asked for the last few, if there are plenty.
static void advise_registers(cw_kernel *kernel, unsigned registers)
{
    enum { PLENTY = 64, FEW = 6, USUAL_WARPS = 4 };
    unsigned threads = kernel->threads[0] * kernel->threads[1] * kernel->threads[2];
    bool declared = threads < threads_for(registers);
    unsigned warps = declared ? (threads + 31) / 32 : USUAL_WARPS;
    // A little above the count at which all warps fit, a whole-program compiler mostly gets there without
    // spilling.
    kernel->usual_registers = room_for(registers <= FOR_ALL_WARPS + FEW ? FOR_ALL_WARPS : registers, warps);
    if (!kernel->most_registers && declared && registers > PLENTY &&
        room_for(registers - FEW, warps) < kernel->usual_registers)
        kernel->most_registers = room_for(registers - FEW, warps);
}

// Without a bound the new compiler could take more registers, and a launch that fitted would fail.
static bool read_threads(cw_kernel *kernel, const cw_part *code)
{
    cw_slice value;
    uint64_t at = 0, again = 0, product = 1;
    kernel->threads_required =
        cw_next_attribute(code->attributes, CW_ATTRIBUTE_REQUIRED_THREADS, &at, &value);
    if (!kernel->threads_required &&
        !cw_next_attribute(code->attributes, CW_ATTRIBUTE_MOST_THREADS, &again, &value)) {
        kernel->threads[0] = threads_for(code->registers);
        kernel->threads[1] = kernel->threads[2] = 1;
        return true;
    }
    for (size_t i = 0; i < 3; i++) {
        kernel->threads[i] = cw_attribute_word(value, i);
        product *= CW_MIN(kernel->threads[i], 1U << 20);
    }
    // The second launch bound, the blocks that must fit on a multiprocessor, survives as a limit on
    // registers.
    at = 0;
    if (cw_next_attribute(code->attributes, CW_ATTRIBUTE_MOST_REGISTERS, &at, &value) && value.size == 2) {
        unsigned most = cw_le16((const uint8_t *)value.data);
        if (most >= 32 && most < 255 && threads_for(most + 8) >= product)
            kernel->most_registers = most;
    }
    return (product && product < 1 << 20) || cw_refuse(kernel, "its launch bounds are damaged");
}

bool cw_read_signature(cw_kernel *kernel)
{
    const cw_part *code = kernel->symbol->part;
    if (!cw_is_ptx_name(kernel->symbol->name))
        return cw_refuse(kernel, "its name cannot stand in PTX");
    if (!code->attributes)
        return cw_refuse(kernel, "it has no attributes");
    uint64_t shared = code->shared ? code->shared->size : 0;
    shared -= CW_MIN(shared, kernel->unit->object.first_shared);
    kernel->shared_size = (uint32_t)shared;
    if (shared > LARGEST_SHARED)
        return cw_refuse(kernel, "it has more than 48 KiB of static shared memory");
    if (CW_MAX(kernel->symbol->frame, kernel->unit->object.largest_frame) > LARGEST_STACK)
        return cw_refuse(kernel, "it needs more than 512 KiB of stack");
    if (!cw_spend(kernel, code->attributes->size / 4) || !read_parameters(kernel, code->attributes) ||
        !read_threads(kernel, code))
        return false;
    advise_registers(kernel, code->registers);
    return true;
}
