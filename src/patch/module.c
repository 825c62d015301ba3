// Which entries a container gains, and which it loses.
#include "data/toolkits.h"
#include "format/cubin.h"
#include "format/write/container.h"
#include "patch/parts.h"
#include "repair/plan.h"

typedef struct {
    cw_arena *arena;
    const cw_module *original;
    cw_images added;
    cw_module_change change;
} draft;

static cw_module as_it_is_now(const draft *work)
{
    cw_module now = {0};
    for (size_t i = 0; i < work->original->images.count; i++)
        if (work->change.kept[i])
            CW_PUSH(work->arena, now.images, work->original->images.items[i]);
    CW_EACH(image, work->added)
        CW_PUSH(work->arena, now.images, *image);
    return now;
}

// A cubin also runs on later GPUs of its major version, where the driver prefers it to PTX with all the
// kernels.
static bool would_displace_ptx(const cw_module *original, const cw_image *cubin)
{
    size_t count;
    const cw_architecture *all = cw_architectures(&count);
    for (size_t i = 0; i < count; i++)
        if (all[i].sm != cubin->sm && cw_image_fits(cubin, all[i].sm) &&
            cw_fit(original, all[i].sm, &(cw_conditions){0}).verdict == CW_JIT)
            return true;
    return false;
}

// Returns the refusal, if there is one.
static const char *add(draft *work, const cw_built *built, bool windows, bool must_not_displace)
{
    cw_new_entry entry = {built->outcome.target, built->ptx, built->options, CW_PATCH_ENTRY_NAME, windows};
    entry.image.codec = CW_LZ4;
    if (built->cubin.size) {
        cw_source cubin = cw_memory_source(built->cubin.data, built->cubin.size);
        entry = (cw_new_entry){.bytes = built->cubin,
                               .name = cw_format(work->arena, CW_PATCH_ENTRY_NAME "%s",
                                                 cw_version_text(work->arena, built->outcome.toolkit)),
                               .windows = windows};
        if (!cw_cubin_read_image(&cubin, &entry.image))
            return cw_format(work->arena, "what %s wrote is no cubin", built->outcome.compiler);
        if (must_not_displace && would_displace_ptx(work->original, &entry.image))
            return "some kernels cannot be compiled for it, and GPUs that run them now would lose them too; "
                   "--prune gives those GPUs up";
    }
    // Of two versions of PTX for one target, the driver might take the one that it does not know.
    for (size_t i = 0; entry.image.kind == CW_PTX && i < work->original->images.count; i++) {
        const cw_image *old = &work->original->images.items[i];
        if (old->kind == CW_PTX && old->sm == entry.image.sm && old->suffix == entry.image.suffix)
            work->change.kept[i] = false;
    }
    cw_container_add_entry(&work->change.added, &entry);
    CW_PUSH(work->arena, work->added, entry.image);
    return NULL;
}

static bool is_picked(const cw_module *now, const cw_image *image, cw_patch_targets targets)
{
    CW_EACH(target, targets) {
        int sm = (*target)->gpu->sm;
        const cw_image *picked = cw_fit(now, sm, &(cw_conditions){.driver = (*target)->setting.driver}).image;
        if (picked && picked->kind == image->kind && picked->sm == image->sm && cw_image_fits(image, sm))
            return true;
    }
    return image->kind != CW_CUBIN && image->kind != CW_PTX;
}

// A container that no named GPU can use keeps its smallest entry. It then fails to load just as it did
// before.
static void prune(draft *work, cw_patch_targets targets)
{
    cw_module now = as_it_is_now(work);
    const cw_images *images = &work->original->images;
    bool any = work->added.count;
    size_t smallest = 0;
    for (size_t i = 0; i < images->count; i++) {
        any |= is_picked(&now, &images->items[i], targets);
        if (images->items[i].stored_size < images->items[smallest].stored_size)
            smallest = i;
    }
    for (size_t i = 0; i < images->count; i++) {
        if (work->change.kept[i] && !is_picked(&now, &images->items[i], targets) && (any || i != smallest)) {
            work->change.kept[i] = false;
            work->change.pruned += images->items[i].stored_size;
        }
    }
}

// Repairs the module for one GPU. `tally` is for a translation that the list of kernels has cut down.
static cw_built repair(draft *work, const cw_patcher *patcher, const cw_repair_module *module,
                       const cw_patch_target *target, bool windows, cw_list_tally *tally)
{
    cw_repair_gpu gpu = {.sm = target->gpu->sm, .name = target->gpu->name};
    cw_kernel_choice choice = cw_choose_kernels(work->arena, patcher, module->parts, gpu.sm);
    // With only its own kernels in its key, a module is found in the cache when the list has grown elsewhere.
    cw_repair_setting setting = target->setting;
    setting.kernels = choice.unlisted ? &choice.listed : NULL;
    cw_built built = cw_repair_for(work->arena, module, &gpu, &setting);
    if (built.outcome.translated)
        *tally = (cw_list_tally){gpu.sm, choice.listed.count, choice.unlisted};
    bool incomplete = built.outcome.lost_count || tally->unlisted;
    if (!built.outcome.refusal)
        built.outcome.refusal = add(work, &built, windows, incomplete && !patcher->order->prune);
    if (built.outcome.refusal)
        tally->unlisted = 0; // all its kernels count as lost
    return built;
}

cw_module_change cw_patch_module(cw_arena *arena, const cw_patcher *patcher, const cw_patch_file *file,
                                 const cw_repair_module *module)
{
    draft work = {arena, &module->parts->module, .change.added.arena = arena};
    size_t count = work.original->images.count;
    work.change.kept = cw_alloc(arena, count * sizeof *work.change.kept);
    for (size_t i = 0; i < count; i++)
        work.change.kept[i] = true;
    cw_repair_outcome stored = {0}; // PTX that was added for a newer GPU may serve this one too
    cw_list_tally stored_tally = {0};
    CW_EACH(each, file->failing) {
        const cw_patch_target *target = *each;
        int sm = target->gpu->sm;
        if (!cw_repair_fails_on(module, sm, &target->setting.driver))
            continue;
        cw_module now = as_it_is_now(&work);
        if (!cw_repair_is_needed(&now, sm, &target->setting.driver)) {
            stored.sm = stored_tally.sm = sm;
            CW_PUSH(arena, work.change.outcomes, stored);
            CW_PUSH(arena, work.change.tallies, stored_tally);
            continue;
        }
        cw_list_tally tally = {0};
        cw_built built = repair(&work, patcher, module, target, file->artifact->windows, &tally);
        stored = built.ptx.size ? built.outcome : stored;
        stored_tally = built.ptx.size ? tally : stored_tally;
        CW_PUSH(arena, work.change.outcomes, built.outcome);
        CW_PUSH(arena, work.change.tallies, tally);
    }
    if (patcher->order->prune)
        prune(&work, patcher->targets);
    work.change.added_count = work.added.count;
    return work.change;
}
