// Packages ship more than they load: a library for each CUDA version, kernels for single GPUs, test data.
// A file of that kind that does not fit is no fault.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "check/rule.h"
#include "data/libraries.h"
#include "engine/names.h"

bool cw_is_vendor_package(const cw_package *package)
{
    static const char *const prefixes[] = {"nvidia-", "cuda-", "nsight-"};
    static const char names[] =
        "cudatoolkit cudatoolkit-dev cudnn nccl cutensor cusparselt libcudss libnvfatbin libnvvm "
        "libnvptxcompiler libcuobjclient libcudla libnvcomp libnvjpeg2k libnvtiff libnvimgcodec";
    if (!package || cw_starts_with(package->name, "nvidia-dali"))
        return false;
    for (size_t i = 0; i < CW_COUNT(prefixes); i++)
        if (cw_starts_with(package->name, prefixes[i]))
            return true;
    // conda names a package after its library: libcublas, libcublas-dev. libcurl is none.
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(package->name, "-"), package->name);
    if (cw_has_word(names, package->name) || (cw_starts_with(name, "lib") && cw_has_word(names, name)))
        return true;
    snprintf(name, sizeof name, "%.50s.so", package->name);
    return cw_cuda_library(name, NULL);
}

// Anyone's package may start with "cuda-" or "libcu", so those are known by their files.
bool cw_is_nvidias(const cw_artifact *artifact)
{
    const cw_package *package = artifact->package;
    return cw_is_cuda_library_file(artifact->path) ||
           (artifact->links.soname && cw_cuda_library(artifact->links.soname, NULL)) ||
           (cw_is_vendor_package(package) && !cw_starts_with(package->name, "cuda-") &&
            !cw_starts_with(package->name, "lib"));
}

static bool is_loaded(const cw_judged *file)
{
    return file->artifact->kind <= CW_LIBRARY && !file->judgement.loose;
}

static bool is_for_one_architecture(const cw_judged *file)
{
    bool specific = true;
    CW_EACH(image, file->judgement.module->images)
        specific &= image->suffix != 0;
    return specific || cw_path_names_target(cw_artifact_short_path(file->artifact), file->judgement.module);
}

// Whether the number at `at` is a version or a target, by the word before it or by what the file holds.
static bool numbers_a_build(const cw_judged *file, const char *at)
{
    static const char tags[] = "cu cuda sm cc compute torch pt cp py python cpython so";
    const char *path = file->artifact->path, *end = at;
    while (end > path && !isalpha((unsigned char)end[-1]))
        end--;
    char word[32] = "";
    const char *start = end;
    while (start > path && isalpha((unsigned char)start[-1]))
        start--;
    for (size_t i = 0; start + i < end && end - start < (int)sizeof word; i++)
        word[i] = (char)tolower((unsigned char)start[i]);
    int number = cw_slice_number((cw_slice){at, strspn(at, "0123456789")});
    int toolkit = CW_MAX(cw_artifact_toolkit(file->artifact), file->artifact->runtime);
    bool held =
        toolkit && (number == CW_MAJOR(toolkit) || number == CW_MAJOR(toolkit) * 10 + CW_MINOR(toolkit));
    CW_EACH(image, file->judgement.module->images)
        held |= image->sm == number;
    return held || cw_has_word(tags, word) || cw_ends_with(word, "cuda");
}

// libops_cuda118.so and libops_cuda126.so are one library; libconv2d.so and libconv3d.so are two.
static bool is_variant_of(const cw_judged *file, const cw_judged *other)
{
    const char *path = file->artifact->path, *at = path, *theirs = other->artifact->path;
    if (!file->judgement.module || !cw_differ_only_in_numbers(path, theirs))
        return false;
    while (*at && *at == theirs[at - path])
        at++;
    while (at > path && isdigit((unsigned char)at[-1]))
        at--;
    return numbers_a_build(file, at);
}

// libops_nocublaslt.so is libops.so with a switch thrown, if it has as many modules and about as much code.
static bool has_fallback(const cw_judged *file, const cw_judged *other)
{
    const char *path = file->artifact->path, *name = cw_basename(path), *theirs = other->artifact->path;
    size_t stem = (size_t)(name - path) + strcspn(name, ".");
    return strncmp(path, theirs, stem) == 0 && theirs[stem] && strchr("_-", theirs[stem]) &&
           other->artifact->modules.count == file->artifact->modules.count &&
           cw_artifact_code_size(other->artifact) * 2 > cw_artifact_code_size(file->artifact);
}

// What a sibling links is the ground that it stands on, as libtorch_cuda.so is for libtorch_cuda_linalg.so.
static bool is_linked_by(const cw_judged *file, const cw_judged *other)
{
    return cw_strings_have(other->artifact->links.needed, cw_basename(file->artifact->path));
}

// Beside a main library that runs, a part whose machine code is all for newer GPUs is an optional feature.
static bool is_for_newer_gpus(const cw_judged *file, cw_judged_list siblings)
{
    const cw_image *main_image = NULL;
    // Siblings come largest first.
    CW_EACH(other, siblings)
        if (!main_image && other != file && other->judgement.has_code && other->judgement.verdict <= CW_JIT &&
            is_loaded(other) && !is_linked_by(file, other))
            main_image = other->judgement.fit.image;
    // What an index serves was built from clean, so its mixed targets are meant.
    if (!main_image || (file->judgement.stale && !file->artifact->package->from_index) ||
        file->judgement.fit.reason == CW_OLD_DRIVER)
        return false;
    bool has_cubin = false;
    CW_EACH(image, file->judgement.module->images) {
        if (image->kind == CW_CUBIN && image->sm <= main_image->sm)
            return false;
        has_cubin |= image->kind == CW_CUBIN;
    }
    return has_cubin || (file->judgement.fit.reason == CW_NO_IMAGE &&
                         file->judgement.module->images.items[0].sm > main_image->sm);
}

// A part that is tuned for a few GPUs, one of them by an "a" target, beside general code for many more.
static bool is_tuned_for_few(const cw_judged *file, cw_judged_list siblings)
{
    const cw_module *module = file->judgement.module;
    int own = cw_module_sm_count(module, true);
    CW_EACH(other, siblings)
        if (own > cw_module_sm_count(module, false) && other->judgement.has_code &&
            other->judgement.verdict <= CW_JIT && is_loaded(other) && !is_linked_by(file, other) &&
            cw_module_sm_count(other->judgement.module, true) > 2 * own)
            return true;
    return false;
}

bool cw_sets_least_driver(const cw_judged *file, cw_judged_list siblings)
{
    if (!file->artifact->package || file->artifact->requested)
        return true;
    CW_EACH(other, siblings)
        if (other->judgement.has_code && other->judgement.verdict <= CW_JIT &&
            other->judgement.needs_cuda < file->judgement.needs_cuda && is_variant_of(file, other))
            return false;
    return file->judgement.verdict != CW_JIT || (is_loaded(file) && !is_for_newer_gpus(file, siblings));
}

bool cw_is_optional_library(const cw_artifact *artifact)
{
    static const char *const packages[] = {"nvshmem", "cupti", "cufile"};
    cw_library_info library;
    if (artifact->named)
        return false;
    // These come with plug-ins and tools under other names.
    for (size_t i = 0; i < CW_COUNT(packages); i++)
        if (cw_is_vendor_package(artifact->package) && strstr(artifact->package->name, packages[i]))
            return true;
    return cw_cuda_library(cw_basename(artifact->path), &library) && library.optional;
}

cw_severity cw_misfit_severity(const cw_judged *file, cw_judged_list siblings)
{
    if (file->artifact->named || (file->artifact->requested && !file->judgement.loose))
        return CW_ERROR;
    if (!file->artifact->package)
        return file->judgement.loose ? CW_WARNING : CW_ERROR;
    // A few modules that only a newer driver compiles are those of a library that the package bundles.
    const cw_judgement *judgement = &file->judgement;
    if (judgement->verdict == CW_PARTIAL && judgement->fit.reason == CW_PTX_TOO_NEW &&
        judgement->missed.count * 20 < judgement->module_count)
        return CW_WARNING;
    CW_EACH(other, siblings)
        if (other->judgement.has_code && other->judgement.verdict <= CW_JIT &&
            (!is_loaded(file) || is_for_one_architecture(file) || is_variant_of(file, other) ||
             has_fallback(file, other)))
            return CW_NOTE;
    if (!is_loaded(file) || cw_has_role(file->artifact->package, "optional-kernels"))
        return CW_WARNING;
    if (!is_for_newer_gpus(file, siblings) && !is_tuned_for_few(file, siblings))
        return CW_ERROR;
    // cuDNN and its like choose among their own parts.
    return cw_is_vendor_package(file->artifact->package) ? CW_NOTE : CW_WARNING;
}

bool cw_differ_only_in_numbers(const char *a, const char *b)
{
    while (*a && *b) {
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            while (isdigit((unsigned char)*a))
                a++;
            while (isdigit((unsigned char)*b))
                b++;
        } else if (*a++ != *b++) {
            return false;
        }
    }
    return !*a && !*b;
}
