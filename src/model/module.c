#include "model/module.h"

#include "base/demangle.h"
#include "base/map.h"

bool cw_module_is_empty(const cw_module *module)
{
    return module->known == CW_KERNELS_LISTED && !module->kernel_count;
}

bool cw_module_is_large(const cw_module *module)
{
    enum { LARGER_THAN_EMPTY = 16384 };
    return module->images.count && module->images.items[0].size >= LARGER_THAN_EMPTY;
}

bool cw_module_has(const cw_module *module, cw_image_kind kind)
{
    CW_EACH(image, module->images)
        if (image->kind == kind)
            return true;
    return false;
}

int cw_module_sm_count(const cw_module *module, bool with_specific)
{
    int count = 0;
    CW_EACH(image, module->images) {
        bool is_new = with_specific || image->suffix != 'a';
        for (const cw_image *earlier = module->images.items; earlier < image && is_new; earlier++)
            is_new = earlier->sm != image->sm || (!with_specific && earlier->suffix == 'a');
        count += is_new;
    }
    return count;
}

void cw_module_learn(const cw_probe *probe, cw_module *module, cw_kernel_knowledge wanted)
{
    if (probe && module->known < wanted)
        probe->read(probe->context, module, wanted);
}

const char *cw_image_name(cw_arena *arena, const cw_image *image)
{
    static const char *const prefixes[] = {"sm", "compute", "lto", "unknown"};
    return cw_format(arena, "%s_%d%.1s", prefixes[image->kind], image->sm, &image->suffix);
}

static int64_t target_key(const cw_image *image)
{
    return (int64_t)image->kind << 40 | (int64_t)image->sm << 8 | (unsigned char)image->suffix;
}

static int compare_targets(const void *a, const void *b)
{
    int64_t left = target_key(a), right = target_key(b);
    return (left > right) - (left < right);
}

static bool among(const cw_image *images, size_t count, const cw_image *image)
{
    for (size_t i = 0; i < count; i++)
        if (target_key(&images[i]) == target_key(image))
            return true;
    return false;
}

void cw_targets_add(cw_arena *arena, cw_images *targets, const cw_module *module)
{
    // Real files have a few dozen; the bound keeps a damaged one from taking quadratic time.
    enum { MOST_TARGETS = 256 };
    CW_EACH(image, module->images) {
        if (targets->count < MOST_TARGETS && !among(targets->items, targets->count, image)) {
            CW_PUSH(arena, *targets, *image);
            CW_SORT(*targets, compare_targets);
        }
    }
}

const char *cw_targets_text(cw_arena *arena, cw_images targets)
{
    cw_text lists[CW_OPAQUE + 1] = {{.arena = arena}, {.arena = arena}, {.arena = arena}, {.arena = arena}};
    CW_EACH(image, targets)
        cw_text_add_item(&lists[image->kind], " ", cw_image_name(arena, image));
    cw_text *text = &lists[CW_CUBIN];
    if (lists[CW_PTX].size)
        cw_text_addf(text, "%sPTX for %s", text->size ? ", and " : "only ", lists[CW_PTX].data);
    else if (text->size)
        cw_text_add(text, ", and no PTX");
    if (!text->size && lists[CW_LTO].size)
        cw_text_addf(text, "only link-time code (%s)", lists[CW_LTO].data);
    if (lists[CW_OPAQUE].size)
        cw_text_add_item(text, "; ", "code of an unknown kind");
    return text->size ? text->data : "no GPU code";
}

const char *cw_module_targets_text(cw_arena *arena, const cw_module *module)
{
    cw_images targets = {0};
    cw_targets_add(arena, &targets, module);
    return cw_targets_text(arena, targets);
}

uint64_t cw_targets_hash(const cw_module *module)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < module->images.count; i++) {
        int64_t key = target_key(&module->images.items[i]);
        if (!among(module->images.items, i, &module->images.items[i]))
            sum += cw_hash(&key, sizeof key);
    }
    return sum;
}

void cw_kernel_names_add(cw_arena *arena, cw_strings *names, const cw_module *module, size_t most)
{
    CW_EACH(kernel, module->kernels)
        if (names->count < most)
            cw_strings_add_once(arena, names, cw_demangle(arena, *kernel));
}
