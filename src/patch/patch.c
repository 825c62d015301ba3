#include <string.h>

#include "format/packed/packing.h"
#include "os/system.h"
#include "patch/parts.h"

static int newest_first(const void *a, const void *b)
{
    return (*(const cw_patch_target *const *)b)->gpu->sm - (*(const cw_patch_target *const *)a)->gpu->sm;
}

static void add_target(cw_patcher *patcher, const cw_machine *machine, const cw_gpu *gpu, cw_cache cache)
{
    bool is_here = machine->real && !machine->names.count && machine->libcuda.state == CW_ANSWERED;
    cw_patch_target *target = CW_NEW(patcher->arena, cw_patch_target);
    *target = (cw_patch_target){machine,
                                gpu,
                                {.driver = machine->driver,
                                 .libcuda = is_here ? machine->libcuda.path : NULL,
                                 .cache = cache,
                                 .may_leave_ptx = true,
                                 .only_translate = patcher->order->dry_run}};
    CW_EACH(known, patcher->targets) {
        if ((*known)->gpu->sm != gpu->sm)
            continue;
        if ((unsigned)machine->driver.cuda - 1 <
            (unsigned)(*known)->machine->driver.cuda - 1) // unknown is newest
            *known = target;
        return;
    }
    CW_PUSH(patcher->arena, patcher->targets, target);
}

static bool find_targets(cw_patcher *patcher, const cw_case *facts)
{
    // With the cache, a run that was killed goes on where it stopped. Without it, all is compiled again.
    cw_cache cache = {0};
    if (!CW_ON_WINDOWS && !patcher->order->dry_run)
        cw_cache_open(patcher->arena, &cache, &(cw_error){{0}});
    CW_EACH(machine, facts->machines)
        CW_EACH(gpu, machine->gpus)
            if (gpu->sm != CW_UNKNOWN && cw_gpu_stands_for_its_kind(machine, gpu))
                add_target(patcher, machine, gpu, cache);
    CW_SORT(patcher->targets, newest_first);
    return patcher->targets.count ||
           cw_fail(patcher->error,
                   "no GPU answers here (`cuwhy gpus` tells why); name one to patch for with --gpu");
}

static bool add_input(cw_patcher *patcher, const char *path)
{
    cw_patch_input input = {.kind = CW_INPUT_FOLDER, .path = path};
    if (cw_path_type(path) != CW_FOLDER) {
        cw_file file;
        cw_error cause;
        if (!cw_file_open(&file, path, &cause))
            return cw_fail(patcher->error, "%s: %s", path, cause.message);
        cw_source source = cw_file_source(&file);
        cw_packing packing = cw_packing_of(&source);
        cw_file_close(&file);
        if (packing != CW_NOT_PACKED && packing != CW_ZIP)
            return cw_fail(patcher->error, "%s is an archive, but no wheel; unpack it and patch the folder",
                           path);
        input.kind = packing == CW_ZIP ? CW_INPUT_WHEEL : CW_INPUT_FILE;
        if (packing == CW_ZIP && !patcher->order->dry_run)
            patcher->progress.bytes_total += source.size;
    }
    CW_PUSH(patcher->arena, patcher->inputs, input);
    return true;
}

// Whether the file is the input or lies directly in it. If so, sets its name there.
static bool lies_in(cw_arena *arena, const cw_patch_input *input, cw_patch_file *file)
{
    const char *path = file->artifact->path;
    if (input->kind == CW_INPUT_FILE)
        return cw_same_file(input->path, path);
    if (input->kind == CW_INPUT_WHEEL) {
        for (const char *mark = path; !file->name && (mark = strchr(mark, '!')); mark++)
            if (!strchr(mark + 1, '!') &&
                cw_same_file(input->path, cw_strndup(arena, path, (size_t)(mark - path))))
                file->name = mark + 1;
        return file->name;
    }
    const char *real = cw_real_path(arena, path), *folder = cw_real_path(arena, input->path);
    folder = folder ? cw_path_join(arena, folder, "") : NULL;
    if (real && folder && cw_starts_with(real, folder))
        file->name = real + strlen(folder);
    return file->name;
}

// The GPUs on which `check` would blame the file's code.
static cw_patch_targets failing_targets(const cw_patcher *patcher, const cw_report *report,
                                        const cw_artifact *artifact)
{
    cw_patch_targets failing = {0};
    CW_EACH(target, patcher->targets) {
        bool blamed = false;
        CW_EACH(finding, report->findings)
            blamed |= cw_is_about_unfit_code(*finding) && (*finding)->gpu->sm == (*target)->gpu->sm &&
                      cw_strings_have((*finding)->files, artifact->path);
        if (blamed)
            CW_PUSH(patcher->arena, failing, *target);
    }
    return failing;
}

static void add_file(cw_patcher *patcher, const cw_report *report, const cw_artifact *artifact)
{
    cw_arena *arena = patcher->arena;
    cw_patch_file *file = CW_NEW(arena, cw_patch_file);
    *file = (cw_patch_file){artifact, .failing = failing_targets(patcher, report, artifact)};
    bool registers = false;
    CW_EACH(module, artifact->modules)
        registers |= module->place == CW_REGISTERED;
    if (!file->failing.count && !(patcher->order->prune && registers))
        return;
    const cw_patch_target *target = file->failing.items ? file->failing.items[0] : patcher->targets.items[0];
    file->refusal = cw_patch_obstacle(arena, artifact, target->gpu->sm, &target->setting.driver);
    cw_patch_input *home = NULL;
    CW_EACH(input, patcher->inputs)
        if (!home && lies_in(arena, input, file))
            home = input;
    if (!home && !file->refusal)
        file->refusal = cw_path_type(artifact->path) == CW_MISSING
                            ? "it lies in an archive; name that wheel itself, or unpack it"
                            : "it lies outside the paths that were given; name it too";
    // What is only passed by is not worth a word, unless it fails.
    if (file->refusal && !file->failing.count && !artifact->named)
        return;
    CW_PUSH(arena, patcher->files, file);
    if (file->refusal)
        return;
    CW_PUSH(arena, home->files, file);
    patcher->progress.files++;
    patcher->progress.bytes_total += cw_artifact_code_size(artifact);
}

// A copy of half an input would pass for a whole one.
static bool is_all_read(const cw_patcher *patcher, const cw_case *facts)
{
    CW_EACH(unread, facts->unread)
        if (unread->named)
            return cw_fail(patcher->error, "%s: %s", unread->path, unread->reason);
    return true;
}

static bool patch_input(cw_patcher *patcher, cw_patch_input *input)
{
    if (input->kind == CW_INPUT_WHEEL)
        return !input->files.count || cw_patch_wheel(patcher, input);
    CW_EACH(file, input->files) {
        cw_file original;
        cw_error cause;
        if (!cw_file_open(&original, (*file)->artifact->path, &cause))
            return cw_fail(patcher->error, "%s: %s", (*file)->artifact->path, cause.message);
        bool done = cw_patch_binary(patcher, *file, &original);
        cw_file_close(&original);
        if (!done)
            return false;
        input->changed |= (*file)->changed;
    }
    return true;
}

static bool prepare(cw_patcher *patcher, cw_case *facts, cw_report *report)
{
    if ((patcher->order->kernels && !cw_read_kernel_list(patcher)) || !find_targets(patcher, facts))
        return false;
    CW_EACH(path, patcher->order->paths)
        if (!add_input(patcher, *path))
            return false;
    if (!cw_plan_output(patcher))
        return false;
    cw_scan_options scan = patcher->order->scan;
    scan.follow_libraries = true;
    cw_scan_for_judging(facts, patcher->order->paths, scan);
    *report = cw_conclude(facts);
    CW_EACH(artifact, facts->artifacts)
        add_file(patcher, report, *artifact);
    return is_all_read(patcher, facts);
}

bool cw_patch(cw_case *facts, const cw_patch_order *order, cw_patch_result *result, cw_error *error)
{
    cw_patcher patcher = {facts->arena, order, .error = error};
    *result = (cw_patch_result){0};
    bool done = prepare(&patcher, facts, &result->report);
    CW_EACH(input, patcher.inputs)
        done = done && patch_input(&patcher, input);
    done = done && cw_kernel_list_is_of_use(&patcher) && (order->dry_run || cw_publish(&patcher));
    CW_EACH(file, patcher.files)
        cw_draft_close(&(*file)->copy);
    CW_EACH(input, patcher.inputs) {
        cw_draft_close(&input->copy);
        if (input->changed)
            CW_PUSH(facts->arena, result->written, input->destination);
    }
    if (!done)
        return false;
    cw_report_patches(&patcher, &result->report);
    result->status = cw_report_has_error(&result->report) ? CW_EXIT_ERROR : CW_EXIT_OK;
    if (!result->written.count)
        result->status = CW_EXIT_USAGE;
    return true;
}
