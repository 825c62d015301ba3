// The findings of `patch`.
#include "base/demangle.h"
#include "base/escape.h"
#include "base/map.h"
#include "data/toolkits.h"
#include "os/system.h"
#include "patch/parts.h"

enum { NAMES_SHOWN = 3, KERNELS_KEPT = 100 };

#define SEEN(...) cw_evidence_add(report, finding, CW_OBSERVED, __VA_ARGS__)
#define LIMIT(...) cw_evidence_add(report, finding, CW_INFERRED, __VA_ARGS__)

static const char *word(cw_arena *arena, const char *text)
{
    return cw_shell_word(arena, *text == '-' ? cw_format(arena, "./%s", text) : text, CW_ON_WINDOWS);
}

static const char *gpus_in_words(const cw_patcher *patcher)
{
    cw_strings labels = {0};
    for (size_t i = patcher->targets.count; i--;)
        CW_PUSH(patcher->arena, labels, cw_gpu_label(patcher->arena, patcher->targets.items[i]->gpu));
    return cw_list_in_words(patcher->arena, labels, NAMES_SHOWN + 1);
}

// Adds a line for each reason why a module of the file stays as it is. Returns how many kernels those have.
static size_t add_refusals(cw_arena *arena, const cw_patch_file *file, cw_finding *finding, cw_strings *lines)
{
    size_t count = 0;
    const char *name = cw_basename(file->artifact->path);
    if (file->refusal)
        CW_PUSH(arena, *lines, cw_format(arena, "%s cannot be patched: %s", name, file->refusal));
    CW_EACH(outcome, file->outcomes) {
        if (!outcome->refusal || outcome->sm != finding->gpu->sm)
            continue;
        count += outcome->lost_count;
        cw_strings_add_once(arena, lines,
                            cw_format(arena, "a module of %s stays as it is: %s", name, outcome->refusal));
        CW_EACH(kernel, outcome->lost)
            if (finding->kernels.count < KERNELS_KEPT)
                cw_strings_add_once(arena, &finding->kernels, cw_demangle(arena, kernel->name));
    }
    return count;
}

// Narrows a finding of `check` to what is still true of the copies. False if nothing is.
static bool narrow(const cw_patcher *patcher, cw_report *report, cw_finding *finding)
{
    cw_arena *arena = patcher->arena;
    cw_strings files = {0}, names = {0}, lines = {0};
    size_t kernels = 0;
    bool some_changed = false;
    finding->kernels = (cw_strings){0};
    CW_EACH(file, patcher->files) {
        const char *path = (*file)->artifact->path;
        size_t before = lines.count;
        if (!cw_strings_have(finding->files, path))
            continue;
        some_changed |= (*file)->changed;
        kernels += add_refusals(arena, *file, finding, &lines);
        if (lines.count > before) {
            CW_PUSH(arena, files, path);
            CW_PUSH(arena, names, cw_basename(path));
        }
    }
    if (some_changed) {
        finding->message =
            cw_format(arena, "part of %s cannot be repaired for %s",
                      cw_list_in_words(arena, names, NAMES_SHOWN), cw_gpu_label(arena, finding->gpu));
        finding->files = files;
        finding->evidence.count = 0;
    }
    cw_evidence_add_lines(report, finding, lines);
    if (finding->kernels.count)
        SEEN("so %zu kernel%s cannot launch, such as %s", kernels, cw_plural(kernels),
             finding->kernels.items[0]);
    cw_drop_repair_offers(finding);
    return files.count || !some_changed;
}

// The scripts of some environments name their own folder, so the files go there and not the other way round.
// Installers share files between environments through hard links, so each is replaced and not written into.
static void add_folder_steps(cw_report *report, cw_finding *finding, const cw_patch_input *input)
{
    cw_arena *arena = report->facts->arena;
    cw_text names = {.arena = arena};
    CW_EACH(file, input->files)
        if ((*file)->changed)
            cw_text_add_item(&names, " ", word(arena, (*file)->name));
    const char *home = word(arena, input->path), *copy = word(arena, input->destination);
    const char *backup = word(arena, cw_format(arena, "%s-originals.tar", input->destination));
    cw_fix_add(report, finding, cw_format(arena, "tar -cf %s -C %s %s", backup, home, names.data),
               "save the originals");
    // PowerShell's pipes carry only text.
    const char *bundle = CW_ON_WINDOWS ? word(arena, cw_format(arena, "%s.tar", input->destination)) : "-";
    cw_fix_then(report, finding,
                cw_format(arena, "tar -cf %s -C %s %s%s tar -xf %s -C %s", bundle, copy, names.data,
                          CW_ON_WINDOWS ? ";" : " |", bundle, home),
                "put the copies in their place");
    cw_fix_add(report, finding, cw_format(arena, "tar -xf %s -C %s", backup, home), "to undo that");
}

static void add_steps(cw_report *report, cw_finding *finding, const cw_patch_input *input)
{
    cw_arena *arena = report->facts->arena;
    if (input->kind == CW_INPUT_FOLDER) {
        add_folder_steps(report, finding, input);
    } else if (input->kind == CW_INPUT_WHEEL) {
        const char *path = cw_equal(cw_basename(input->destination), input->file_name)
                               ? input->destination
                               : cw_path_join(arena, cw_dirname(arena, input->destination), input->file_name);
        if (path != input->destination)
            LIMIT("installers take a wheel only under its full name: rename it to %s", input->file_name);
        cw_fix_add(report, finding, cw_format(arena, "pip install %s", word(arena, path)), "install it");
    } else if (input->files.items[0]->artifact->kind == CW_LIBRARY) {
        cw_fix_add(report, finding, NULL,
                   "keep the original, and put the copy in its place under the same name");
    }
}

// What the new code asks of the machines that it will run on.
static void add_needs(const cw_patcher *patcher, cw_report *report, cw_finding *finding,
                      cw_outcome_list repairs, bool windows)
{
    int toolkit = CW_UNKNOWN;
    bool as_ptx = false, unchecked = false;
    CW_EACH(each, repairs) {
        toolkit = CW_MAX(toolkit, (*each)->toolkit);
        as_ptx |= !(*each)->compiler && !(patcher->order->dry_run && (*each)->translated);
        unchecked |= !(*each)->compiler && !(*each)->translated;
    }
    const char *driver = cw_least_driver(cw_runtime_needs(toolkit), windows);
    if (driver && patcher->targets.items[0]->setting.driver.cuda == CW_UNKNOWN)
        LIMIT("the new code needs driver %s or newer; for an older one, give --driver", driver);
    if (as_ptx)
        LIMIT("no compiler for this GPU and driver was found, so the driver compiles the PTX at the first "
              "start");
    if (unchecked) {
        LIMIT(
            "if that PTX uses an instruction that the GPU or driver lacks, its module fails with error 218");
        finding->severity = CW_WARNING;
    }
}

static void add_losses(cw_report *report, cw_finding *finding, const cw_patch_input *input,
                       cw_outcome_list repairs)
{
    uint64_t pruned = 0;
    bool signature_lost = input->signature_lost;
    CW_EACH(file, input->files) {
        pruned += (*file)->pruned;
        signature_lost |= (*file)->signature_lost;
    }
    if (pruned)
        SEEN("%s of code for other GPUs was dropped, so the copy is not for those",
             cw_size_text(report->facts->arena, pruned));
    if (signature_lost)
        SEEN("the original's signature is lost; sign the copy again if it needs one");
    cw_describe_lost_kernels(report, finding, repairs);
}

// "libops.so: repaired 3 modules for sm_90 and 2 for sm_80"
static const char *tally(cw_arena *arena, const cw_patch_file *file, const char *name)
{
    cw_strings counts = {0};
    CW_EACH(target, file->failing) {
        size_t count = 0;
        CW_EACH(outcome, file->outcomes)
            count += !outcome->refusal && outcome->sm == (*target)->gpu->sm;
        const char *noun = counts.count ? "" : cw_format(arena, " module%s", cw_plural(count));
        CW_PUSH(arena, counts, cw_format(arena, "%zu%s for sm_%d", count, noun, (*target)->gpu->sm));
    }
    return cw_format(arena, "%s: repaired %s", name, cw_list_in_words(arena, counts, NAMES_SHOWN + 1));
}

// Returns how many kernels the copy lacks because of `--kernels`.
static size_t add_unlisted(const cw_patcher *patcher, cw_report *report, cw_finding *finding,
                           const cw_patch_input *input)
{
    size_t count = 0;
    CW_EACH(target, patcher->targets) {
        cw_list_tally sum = {0};
        CW_EACH(file, input->files)
            cw_count_listed(*file, (*target)->gpu->sm, &sum);
        count += sum.unlisted;
        if (sum.unlisted)
            SEEN("%s names %zu of the %zu kernels to translate for sm_%d, and the others were left out",
                 patcher->order->kernels, sum.listed, sum.listed + sum.unlisted, (*target)->gpu->sm);
    }
    if (count)
        LIMIT("other sizes, types or GPUs can launch other kernels; to add those, patch the original again");
    return count;
}

static void report_copy(const cw_patcher *patcher, cw_report *report, const cw_patch_input *input)
{
    cw_arena *arena = patcher->arena;
    cw_finding *finding = cw_finding_add(report, CW_CODE_REPAIRED, CW_NOTE, "%s", "");
    cw_outcome_list repairs = {0};
    cw_strings lines = {0};
    size_t lost = 0;
    CW_EACH(each, input->files) {
        const cw_patch_file *file = *each;
        size_t before = repairs.count;
        CW_EACH(outcome, file->outcomes) {
            lost += outcome->refusal ? 0 : outcome->lost_count;
            if (!outcome->refusal)
                CW_PUSH(arena, repairs, outcome);
        }
        if (file->changed)
            CW_PUSH(arena, finding->files, file->artifact->path);
        if (repairs.count > before)
            CW_PUSH(arena, lines, tally(arena, file, file->name ? file->name : cw_basename(input->path)));
    }
    finding->gpu = patcher->targets.count == 1 ? patcher->targets.items[0]->gpu : NULL;
    cw_evidence_add_lines(report, finding, lines);
    cw_describe_methods(report, finding, repairs);
    lost += add_unlisted(patcher, report, finding, input);
    finding->message = cw_format(
        arena, "%s %s for %s%s", patcher->order->dry_run ? "would write" : "wrote",
        patcher->order->output ? input->destination : cw_format(arena, "a copy of %s", input->path),
        gpus_in_words(patcher),
        lost ? cw_format(arena, ", without %zu kernel%s whose launch fails", lost, cw_plural(lost)) : "");
    add_losses(report, finding, input, repairs);
    add_needs(patcher, report, finding, repairs, input->files.items[0]->artifact->windows);
    cw_describe_limits(report, finding, repairs);
    if (lost) {
        finding->severity = CW_ERROR;
        LIMIT("if the program launches such a kernel and does not check for errors, its results are wrong");
    }
    if (!patcher->order->dry_run)
        add_steps(report, finding, input);
}

// What stands between a file whose own code is repaired and a right result.
static void report_surroundings(const cw_patcher *patcher, cw_report *report, const cw_patch_file *file,
                                cw_map *told)
{
    cw_arena *arena = patcher->arena;
    const cw_patch_target *newest = file->failing.items[0], *oldest = CW_LAST(file->failing);
    const char *path = file->artifact->path;
    CW_EACH(library, file->mentions) {
        if (cw_has_old_library(report->facts, newest->gpu->sm) || !cw_map_add(arena, told, library->name))
            continue;
        cw_finding *finding = cw_describe_old_library(report, library, newest->machine, newest->gpu);
        finding->certainty = CW_LIKELY;
        CW_PUSH(arena, finding->files, path);
        LIMIT("%s names that library, and is of CUDA %s, which goes with that release", cw_basename(path),
              cw_version_text(arena, cw_artifact_toolkit(file->artifact)));
    }
    if (cw_runtime_has_dropped(file->artifact, oldest->gpu->sm)) {
        cw_finding *finding = cw_finding_add(report, CW_CODE_GPU_TOO_OLD, CW_WARNING,
                                             "the CUDA runtime of %s is not made for %s, and may refuse it",
                                             cw_basename(path), cw_gpu_label(arena, oldest->gpu));
        finding->certainty = CW_POSSIBLE;
        finding->gpu = oldest->gpu;
        CW_PUSH(arena, finding->files, path);
    }
}

static void report_unchanged(const cw_patcher *patcher, cw_report *report, const cw_patch_input *input)
{
    cw_finding *finding = cw_finding_add(
        report, CW_CODE_REPAIRED, CW_NOTE, "nothing in %s was %s for %s, so it has no copy", input->path,
        patcher->order->prune ? "repaired or dropped" : "repaired", gpus_in_words(patcher));
    CW_EACH(file, patcher->files)
        if ((*file)->refusal && !(*file)->failing.count)
            SEEN("%s cannot be patched: %s", cw_basename((*file)->artifact->path), (*file)->refusal);
    if (!finding->evidence.count && report->findings.count == 1)
        SEEN("`cuwhy check` finds no fault with its GPU code");
}

void cw_report_patches(const cw_patcher *patcher, cw_report *report)
{
    cw_report old = *report;
    cw_map told = {0};
    *report = (cw_report){.facts = old.facts};
    CW_EACH(each, old.findings) {
        cw_finding *finding = *each;
        bool stands = finding->severity == CW_ERROR || (finding->missing && finding->severity == CW_WARNING);
        if (cw_is_about_unfit_code(finding) ? narrow(patcher, report, finding) : stands)
            CW_PUSH(patcher->arena, report->findings, finding);
    }
    CW_EACH(file, patcher->files)
        if ((*file)->changed && (*file)->failing.count)
            report_surroundings(patcher, report, *file, &told);
    CW_EACH(input, patcher->inputs)
        (input->changed ? report_copy : report_unchanged)(patcher, report, input);
    cw_report_sort(report);
}
