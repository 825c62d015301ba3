#include "repair/repair.h"

#include "base/sha256.h"
#include "data/libraries.h"
#include "data/toolkits.h"
#include "format/write/container.h"
#include "repair/plan.h"
#include "repair/recall.h"
#include "repair/rewrite.h"
#include "repair/translated.h"
#include "translate/translate.h"

#define WOULD_HARM "another GPU here would lose kernels by that"
enum { LARGEST_CONTAINER = 1 << 30 };
// So much compiles in about the time that it takes to start a compiler a few times.
enum { LARGEST_WHOLE_CUBIN = 128 << 10 };

bool cw_repair_open(cw_arena *arena, const cw_source *parts, size_t count, const char *file,
                    cw_repair_module *module)
{
    *module = (cw_repair_module){cw_alloc(arena, count * sizeof *module->parts), count, .file = file};
    for (size_t i = 0; i < count; i++)
        if (!cw_repair_input_open(arena, parts[i], &module->parts[i]))
            return false;
    return count > 0;
}

// The driver links again by itself if every input fits.
bool cw_repair_fails_on(const cw_repair_module *module, int sm, const cw_driver *driver)
{
    bool some_input_fails = module->count == 1;
    for (size_t i = 1; i < module->count; i++)
        some_input_fails |= cw_repair_is_needed(&module->parts[i].module, sm, driver);
    return some_input_fails && cw_repair_is_needed(&module->parts[0].module, sm, driver);
}

static const cw_image *image_to_build_from(const cw_repair_input *part, int sm, const cw_driver *driver)
{
    cw_fit_result fit = cw_fit(&part->module, sm, &(cw_conditions){.driver = *driver});
    return fit.verdict == CW_NATIVE ? fit.image : cw_repair_source(&part->module, sm);
}

static bool has_sources(const cw_repair_module *module, int sm, const cw_driver *driver)
{
    for (size_t i = module->count > 1; i < module->count; i++)
        if (!image_to_build_from(&module->parts[i], sm, driver))
            return false;
    return true;
}

bool cw_repair_is_worth_trying(const cw_repair_module *module, int sm, const cw_driver *driver)
{
    return cw_repair_fails_on(module, sm, driver) &&
           (has_sources(module, sm, driver) || cw_translation_source(&module->parts->module, sm));
}

static void set_occasion(const cw_repair_module *module, const cw_repair_gpu *gpu, cw_repair_outcome *outcome)
{
    outcome->file = module->file;
    outcome->gpu_name = gpu->name;
    outcome->sm = gpu->sm;
}

static cw_build_order start_order(cw_arena *arena, bool links, const cw_repair_gpu *gpu,
                                  const cw_repair_setting *setting)
{
    int cuda = setting->driver.cuda == CW_UNKNOWN ? cw_newest_toolkit()->version : setting->driver.cuda;
    return (cw_build_order){
        .relocatable = links,
        .sm = gpu->sm,
        .driver = {"the driver", setting->libcuda, cuda, cw_compile_with_driver, .device_uuid = gpu->uuid},
        .chosen_ptxas = links ? NULL : cw_find_chosen_ptxas(arena),
        .may_leave_ptx = setting->may_leave_ptx,
        .only_translate = setting->only_translate,
        .open_toolkit = cw_open_toolkit_compilers};
}

static cw_built build_from_ptx(cw_arena *arena, const cw_repair_module *module, const cw_repair_gpu *gpu,
                               const cw_repair_setting *setting)
{
    bool links = module->count > 1;
    cw_build_order order = start_order(arena, links, gpu, setting);
    for (size_t i = links; i < module->count; i++) {
        const cw_image *image = image_to_build_from(&module->parts[i], gpu->sm, &setting->driver);
        cw_packed_unit unit;
        if (!cw_repair_input_fetch(arena, &module->parts[i], image, &unit))
            return (cw_built){.outcome.refusal = CW_UNREADABLE};
        CW_PUSH(arena, order.units, unit);
    }
    return cw_recall_or_build(arena, &order, setting);
}

static cw_built build_from_cubin(cw_arena *arena, const cw_repair_input *input, const cw_image *cubin,
                                 cw_selection selection, const cw_repair_gpu *gpu,
                                 const cw_repair_setting *setting)
{
    cw_build_order order = start_order(arena, false, gpu, setting);
    cw_packed_unit unit = {*cubin, .options = ""};
    order.selection = selection;
    order.selection.keeps_hollow = setting->keeps_hollow;
    if (setting->digest) {
        order.unread = input;
        order.digest = setting->digest(arena, &input->source, cubin->offset, cubin->stored_size);
    }
    if (order.unread ? !order.digest : !cw_repair_input_fetch(arena, input, cubin, &unit))
        return (cw_built){.outcome.refusal = CW_UNREADABLE};
    CW_PUSH(arena, order.units, unit);
    return cw_recall_or_build(arena, &order, setting);
}

static cw_selection selection_for(const cw_image *cubin, const cw_repair_setting *setting)
{
    bool defers = setting->digest && cubin->size > LARGEST_WHOLE_CUBIN;
    return (cw_selection){defers ? CW_FRAME : CW_TOGETHER, setting->kernels,
                          .stubs = setting->digest != NULL};
}

cw_built cw_repair_for(cw_arena *arena, const cw_repair_module *module, const cw_repair_gpu *gpu,
                       const cw_repair_setting *setting)
{
    const cw_image *cubin = cw_translation_source(&module->parts->module, gpu->sm);
    bool has_ptx = has_sources(module, gpu->sm, &setting->driver);
    cw_built built = {.outcome.refusal = CW_NOTHING_TO_START_FROM};
    bool by_nvidia = cw_is_cuda_library_file(module->file);
    // Such a library has modules for other GPUs on purpose, and eager loading brings them all.
    const cw_image *ptx = by_nvidia ? cw_repair_source(&module->parts->module, gpu->sm) : NULL;
    if (ptx && !cw_image_fits(ptx, gpu->sm))
        built.outcome = (cw_repair_outcome){*ptx, .refusal = CW_NVIDIAS_OWN, .by_nvidia = true};
    else if (has_ptx)
        built = build_from_ptx(arena, module, gpu, setting);
    if (built.outcome.refusal && cubin) {
        cw_built translated = {.outcome = {*cubin, .refusal = CW_NVIDIAS_OWN, .by_nvidia = true}};
        if (module->library)
            translated.outcome.refusal = cw_format(arena, CW_LINKED_IN, module->library);
        else if (!by_nvidia)
            translated =
                build_from_cubin(arena, module->parts, cubin, selection_for(cubin, setting), gpu, setting);
        built = has_ptx && translated.outcome.refusal ? built : translated;
    }
    set_occasion(module, gpu, &built.outcome);
    return built;
}

cw_built cw_repair_kernel(cw_arena *arena, const cw_repair_module *module, const char *name,
                          const cw_repair_gpu *gpu, const cw_repair_setting *setting)
{
    const cw_image *cubin = cw_translation_source(&module->parts->module, gpu->sm);
    cw_map chosen = {0};
    cw_map_add(arena, &chosen, name);
    cw_built built = {.outcome.refusal = CW_UNREADABLE};
    if (cubin)
        built = build_from_cubin(arena, module->parts, cubin, (cw_selection){CW_APART, .kernels = &chosen},
                                 gpu, setting);
    set_occasion(module, gpu, &built.outcome);
    built.outcome.kernel = name;
    return built;
}

// Whether the replacement has all that the GPU had. It holds the first part's images, if that is a container,
// but not those of a link's inputs.
static bool keeps_running(const cw_repair_module *module, int sm, const cw_driver *driver)
{
    return module->parts[0].is_container && !cw_repair_is_needed(&module->parts[0].module, sm, driver);
}

// A cubin also runs on later GPUs of its major version, where it would displace PTX with all its kernels.
static bool would_displace(const cw_repair_module *module, cw_repair_gpus gpus, const cw_driver *driver,
                           const cw_repair_outcome *outcome)
{
    cw_image cubin = {.kind = CW_CUBIN, .sm = outcome->sm};
    CW_EACH(gpu, gpus)
        if (outcome->lost_count && keeps_running(module, gpu->sm, driver) && cw_image_fits(&cubin, gpu->sm))
            return true;
    return false;
}

// A container with the cubins added. Empty if that would fail a GPU that ran the module.
static cw_repaired serve_all(cw_arena *arena, const cw_repair_module *module, cw_repair_gpus gpus,
                             const cw_repair_setting *setting)
{
    const cw_source *original = &module->parts[0].source;
    cw_text container = {.arena = arena};
    cw_repaired repaired = {0};
    if (module->parts[0].is_container) {
        const uint8_t *bytes = cw_read_copy(arena, original, 0, original->size, LARGEST_CONTAINER);
        if (!bytes)
            return repaired;
        cw_text_add_bytes(&container, bytes, (size_t)original->size);
    }
    bool helps = false, harms = false;
    CW_EACH(gpu, gpus) {
        if (keeps_running(module, gpu->sm, &setting->driver))
            continue;
        cw_built built = cw_repair_for(arena, module, gpu, setting);
        bool added = built.cubin.size && !would_displace(module, gpus, &setting->driver, &built.outcome) &&
                     cw_container_add_cubin(&container, built.cubin);
        bool failed = cw_repair_fails_on(module, gpu->sm, &setting->driver);
        helps |= failed && added;
        harms |= !failed && (!added || built.outcome.lost_count);
        if (!added && !built.outcome.refusal)
            built.outcome.refusal = WOULD_HARM;
        if (failed)
            CW_PUSH(arena, repaired.outcomes, built.outcome);
    }
    if (helps && !harms)
        repaired.replacement = (cw_slice){container.data, container.size};
    CW_EACH(outcome, repaired.outcomes)
        if (harms && !outcome->refusal)
            outcome->refusal = WOULD_HARM;
    return repaired;
}

cw_repaired cw_repair(cw_arena *arena, const cw_repair_module *module, cw_repair_gpus gpus,
                      const cw_repair_setting *setting)
{
    if (gpus.count != 1) {
        // One handle serves all the GPUs, so a kernel cannot be a stub on only some of them.
        cw_repair_setting whole = *setting;
        whole.digest = NULL;
        return serve_all(arena, module, gpus, &whole);
    }
    cw_built built = cw_repair_for(arena, module, gpus.items, setting);
    cw_repaired repaired = {.replacement = built.cubin, .stubs = built.stubs};
    CW_PUSH(arena, repaired.outcomes, built.outcome);
    return repaired;
}

cw_repaired cw_repair_version(cw_arena *arena, const cw_repair_module *module, const cw_repair_gpu *gpu,
                              const cw_driver *driver)
{
    const cw_repair_input *input = module->parts;
    cw_repaired repaired = {0};
    cw_packed_unit unit;
    if (input->is_container || !cw_repair_input_fetch(arena, input, input->module.images.items, &unit) ||
        unit.image.kind != CW_PTX || !cw_image_fits(&unit.image, gpu->sm))
        return repaired;
    cw_sha256 hash = cw_sha256_start();
    cw_sha256_add(&hash, unit.stored.data, unit.stored.size);
    cw_repair_outcome outcome = {.source = unit.image,
                                 .target = cw_repair_target(&unit.image, gpu->sm, driver->cuda),
                                 .compiler = "the driver",
                                 .key = cw_sha256_finish(arena, &hash)};
    set_occasion(module, gpu, &outcome);
    repaired.replacement = cw_slice_of(cw_ptx_retarget(arena, unit.stored.data, &outcome.target));
    if (repaired.replacement.size)
        CW_PUSH(arena, repaired.outcomes, outcome);
    return repaired;
}
