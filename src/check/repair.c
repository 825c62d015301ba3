// When `run --fix` and `patch` are worth offering, and why they cannot try.
#include <string.h>

#include "base/escape.h"
#include "check/rule.h"
#include "data/libraries.h"
#include "data/toolkits.h"
#include "model/shell.h"
#include "repair/plan.h"
#include "translate/translate.h"

// From best to worst.
typedef enum { BY_PTX, BY_TRANSLATION, NO_WAY } way;

bool cw_is_about_unfit_code(const cw_finding *finding)
{
    return finding->artifact && finding->module && finding->machine && finding->gpu &&
           finding->gpu->sm != CW_UNKNOWN && finding->severity != CW_NOTE &&
           (cw_code_is_miss(finding->code) || finding->code == CW_CODE_STALE_BUILD ||
            finding->code == CW_CODE_PTX_TOO_NEW || finding->code == CW_CODE_WRONG_DEVICE);
}

static int runtime_of(const cw_artifact *artifact)
{
    return artifact->runtime == CW_UNKNOWN ? cw_artifact_toolkit(artifact) : artifact->runtime;
}

bool cw_runtime_has_dropped(const cw_artifact *artifact, int sm)
{
    const cw_toolkit *last = cw_last_toolkit_for(sm);
    return !last || (last != cw_newest_toolkit() && last->version < runtime_of(artifact));
}

// What stops both commands.
static const char *obstacle_in(cw_arena *arena, const cw_artifact *artifact, int sm, const cw_driver *driver)
{
    cw_judgement judgement = cw_judge(arena, artifact, sm, &(cw_conditions){.driver = *driver}, false, NULL);
    if (artifact->damage)
        return artifact->damage;
    if (artifact->kind > CW_LIBRARY)
        return "it is not a linked program or library; patch what is built from it";
    if (judgement.runtime_too_old)
        return "the driver is too old for its CUDA runtime, whatever its GPU code";
    return judgement.loose ? "its GPU code lies among its data, where the pointers to it cannot be found"
                           : NULL;
}

const char *cw_patch_obstacle(cw_arena *arena, const cw_artifact *artifact, int sm, const cw_driver *driver)
{
    return cw_is_nvidias(artifact) ? CW_NVIDIAS_OWN : obstacle_in(arena, artifact, sm, driver);
}

static bool has_usable_ptx(const cw_module *module, int sm)
{
    // Code is built for an `a` or `f` target in order to use what other GPUs lack.
    const cw_image *source = cw_repair_source(module, sm);
    return source && (!source->suffix || cw_image_fits(source, sm));
}

// The result of a device link has no PTX, but its inputs may.
static bool can_link_again(const cw_artifact *artifact, int sm, const cw_driver *driver)
{
    bool some_input_fails = false;
    CW_EACH(module, artifact->modules) {
        if (module->place != CW_RELOCATABLE || !cw_repair_is_needed(module, sm, driver))
            continue;
        if (!has_usable_ptx(module, sm))
            return false;
        some_input_fails = true;
    }
    return some_input_fails;
}

static bool can_translate(cw_arena *arena, const cw_artifact *artifact, const cw_module *module, int sm)
{
    // Code for sm_90a is built for instructions that no other GPU has.
    const cw_image *source = cw_translation_source(module, sm);
    return source && !source->suffix && !cw_is_nvidias(artifact) &&
           !cw_library_of_kernels(arena, module->kernels);
}

static way way_for(cw_arena *arena, const cw_finding *finding, const cw_artifact *artifact)
{
    int sm = finding->gpu->sm;
    const cw_driver *driver = &finding->machine->driver;
    if (obstacle_in(arena, artifact, sm, driver) || cw_runtime_has_dropped(artifact, sm))
        return NO_WAY;
    size_t links = can_link_again(artifact, sm, driver);
    way worst = links ? BY_PTX : NO_WAY;
    CW_EACH(module, artifact->modules) {
        if (module->place != CW_REGISTERED || cw_module_is_empty(module) ||
            !cw_repair_is_needed(module, sm, driver))
            continue;
        if (has_usable_ptx(module, sm) || (links && links--))
            worst = worst == NO_WAY ? BY_PTX : worst;
        else if (can_translate(arena, artifact, module, sm))
            worst = BY_TRANSLATION;
        else
            return NO_WAY;
    }
    return worst;
}

// "from its PTX, unless ..."
static const char *prospect(cw_arena *arena, const cw_finding *finding, way how)
{
    cw_text text = {.arena = arena};
    if (how == BY_PTX)
        cw_text_addf(&text, "from its PTX, unless that uses an instruction that the %s lacks",
                     finding->code == CW_CODE_PTX_TOO_NEW ? "driver" : "GPU");
    else
        cw_text_add(&text, "by translating its machine code, unless a kernel cannot be translated exactly");
    cw_strings names = {0};
    cw_old_libraries peers =
        cw_old_libraries_of_toolkit(arena, runtime_of(finding->artifact), finding->gpu->sm);
    CW_EACH(library, peers)
        CW_PUSH(arena, names, library->name);
    if (names.count)
        cw_text_addf(&text, " or it loads %s", cw_join(arena, names, " or "));
    return text.data;
}

// The file, its wheel, or the folder that its package is installed in. NULL if `patch` takes none of those.
static const char *what_to_patch(cw_arena *arena, const cw_finding *finding)
{
    const char *path = finding->artifact->path, *mark = strchr(path, '!');
    if (finding->artifact->kind == CW_DESCRIBED)
        return NULL;
    if (mark) {
        const char *archive = cw_strndup(arena, path, (size_t)(mark - path));
        return cw_ends_with(archive, ".whl") && !strchr(mark + 1, '!') ? archive : NULL;
    }
    // The deepest folder that holds all the files.
    const char *folder = finding->package && !finding->artifact->named ? cw_dirname(arena, path) : path;
    CW_EACH(other, finding->files)
        while (!cw_equal(*other, folder) && !cw_starts_with(*other, cw_path_join(arena, folder, "")) &&
               !cw_has_word(". /", folder))
            folder = cw_dirname(arena, folder);
    return cw_equal(folder, "/") ? NULL : folder;
}

static void offer_patch(cw_report *report, cw_finding *finding, const char *first_words)
{
    cw_arena *arena = report->facts->arena;
    const cw_machine *machine = finding->machine;
    const char *path = what_to_patch(arena, finding);
    bool is_here = machine->real && !machine->names.count, windows = machine->real && machine->windows;
    const char *driver = machine->driver.version ? machine->driver.version
                         : machine->driver.cuda  ? cw_version_text(arena, machine->driver.cuda)
                                                 : NULL;
    cw_text command = {.arena = arena};
    if (path)
        cw_text_addf(&command, "cuwhy patch %s%s -o patched/", *path == '-' ? "./" : "",
                     cw_shell_word(arena, path, windows));
    if (path && !is_here)
        cw_text_addf(&command, " --gpu %s", cw_capability_text(arena, finding->gpu->sm));
    if (path && !is_here && driver)
        cw_text_addf(&command, " --driver %s", cw_shell_word(arena, driver, windows));
    cw_fix_or(report, finding, command.data, "%s%s", first_words,
              path ? "" : "; give it the wheel, or the installed files");
}

static void offer_fix(cw_report *report, cw_finding *finding, const char *outlook)
{
    cw_arena *arena = report->facts->arena;
    const char *path = finding->artifact->path, *command = NULL;
    if (finding->artifact->kind == CW_PROGRAM && !strchr(path, '!'))
        command =
            cw_format(arena, "cuwhy run --fix -- %s",
                      cw_shell_word(arena, strchr(path, '/') ? path : cw_format(arena, "./%s", path), false));
    cw_fix_add(report, finding, command, "`cuwhy run --fix` is likely to run it %s%s", outlook,
               command ? "" : "; put `cuwhy run --fix --` before your command");
}

// A pasted list of targets may be of any file, and may be incomplete.
static bool is_too_little_known(const cw_finding *finding)
{
    return finding->artifact->kind == CW_DESCRIBED && (!finding->package || finding->module->open_ended);
}

// These do their main work in the cuBLAS and cuDNN of their own time, which no translation mends.
static bool rests_on_nvidias_libraries(const cw_package *package)
{
    cw_slice names = cw_slice_of(
        "torch pytorch libtorch paddlepaddle* tensorflow* mxnet* libmxnet jaxlib onnxruntime-gpu");
    for (cw_slice name; package && cw_next_piece(&names, ' ', &name);)
        if (cw_slice_matches(name, package->name))
            return true;
    return false;
}

// The libraries that go with a toolkit have code for the GPUs that it knows.
static bool toolkit_knows_gpu(const cw_finding *finding)
{
    const cw_toolkit *first = cw_first_toolkit_for(finding->gpu->sm);
    return first && cw_artifact_toolkit(finding->artifact) >= first->version;
}

void cw_advise_repair(cw_report *report, cw_finding *finding)
{
    cw_arena *arena = report->facts->arena;
    if (!cw_is_about_unfit_code(finding) || finding->code == CW_CODE_WRONG_DEVICE ||
        report->facts->require_native || is_too_little_known(finding) ||
        cw_has_old_library(report->facts, finding->gpu->sm))
        return;
    way how = way_for(arena, finding, finding->artifact);
    bool can_fix = !cw_for_windows(finding) && !finding->artifact->windows,
         can_patch = !cw_is_nvidias(finding->artifact);
    CW_EACH(other, report->facts->artifacts) {
        if (*other != finding->artifact && how != NO_WAY && cw_strings_have(finding->files, (*other)->path)) {
            way its = way_for(arena, finding, *other);
            how = CW_MAX(how, its);
            can_patch &= !cw_is_nvidias(*other);
        }
    }
    // A framework also picks kernels by the GPU, and only `run --fix` can tell it of the one it was built
    // for.
    if (how == BY_TRANSLATION && rests_on_nvidias_libraries(finding->package)) {
        can_fix &= toolkit_knows_gpu(finding);
        can_patch = false;
    }
    if (how == NO_WAY || (!can_fix && !can_patch))
        return;
    size_t first = finding->fixes.count;
    const char *outlook = prospect(arena, finding, how);
    if (can_fix)
        offer_fix(report, finding, outlook);
    if (can_patch)
        offer_patch(report, finding,
                    can_fix
                        ? "have `cuwhy patch` write a copy that is repaired for good"
                        : cw_format(arena, "`cuwhy patch` is likely to make a copy that runs, %s", outlook));
    finding->fixes.items[first].role = CW_STOPGAP;
}

void cw_drop_repair_offers(cw_finding *finding)
{
    for (size_t i = finding->fixes.count; i--;)
        if (finding->fixes.items[i].role == CW_STOPGAP)
            finding->fixes.count = i;
}

const char *cw_repair_obstacle(cw_arena *arena, const cw_finding *finding)
{
    if (!cw_is_about_unfit_code(finding) || cw_repair_source(finding->module, finding->gpu->sm) ||
        can_link_again(finding->artifact, finding->gpu->sm, &finding->machine->driver))
        return NULL;
    if (!cw_translation_source(finding->module, finding->gpu->sm))
        return CW_NOTHING_TO_START_FROM;
    return can_translate(arena, finding->artifact, finding->module, finding->gpu->sm) ? NULL : CW_NVIDIAS_OWN;
}
