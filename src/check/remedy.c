// The fixes that several rules give: a rebuild, and a newer driver.
#include "model/remedy.h"
#include "check/rule.h"
#include "data/libraries.h"
#include "data/toolkits.h"
#include "model/shell.h"

const char *cw_toolkits_for(cw_arena *arena, int sm)
{
    const cw_toolkit *first = cw_first_toolkit_for(sm), *last = cw_last_toolkit_for(sm);
    if (!first || !last)
        return "a toolkit that knows it";
    if (last == cw_newest_toolkit())
        return cw_format(arena, "CUDA %s or newer", cw_version_text(arena, first->version));
    return cw_format(arena, "CUDA %s or older", cw_version_text(arena, last->version));
}

bool cw_is_about_link_input(const cw_finding *finding)
{
    return finding->module && finding->module->place == CW_RELOCATABLE;
}

// The GPUs that one toolkit can build for together, and the range of such toolkits.
typedef struct {
    CW_VEC(int) sms;
    int first, last;
} target_set;

static void add_target(cw_arena *arena, target_set *set, int sm)
{
    const cw_toolkit *first = cw_first_toolkit_for(sm), *last = cw_last_toolkit_for(sm);
    CW_EACH(known, set->sms)
        if (*known == sm)
            return;
    if (set->sms.count && (!first || !last || first->version > set->last || last->version < set->first))
        return;
    CW_PUSH(arena, set->sms, sm);
    set->first = first ? CW_MAX(set->first, first->version) : CW_UNKNOWN;
    set->last = last ? CW_MIN(set->last, last->version) : CW_UNKNOWN;
}

static int compare_sms(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

// The failing GPU, the others that were named, and those that the file runs on now. Keeping one of the last
// kind never forces an older toolkit than the file's own.
static target_set targets_for(const cw_report *report, const cw_finding *finding)
{
    enum { MOST_NAMED = 12 }; // beyond that, they are a survey and not a person's GPUs
    cw_arena *arena = report->facts->arena;
    target_set set = {.last = cw_newest_toolkit()->version};
    add_target(arena, &set, finding->gpu->sm);
    CW_EACH(machine, report->facts->machines)
        CW_EACH(gpu, machine->gpus)
            if (gpu->sm != CW_UNKNOWN && !gpu->candidate_for &&
                (machine->real || machine->gpus.count <= MOST_NAMED))
                add_target(arena, &set, gpu->sm);
    const cw_artifact *file = finding->artifact;
    int own = file ? cw_artifact_toolkit(file) : CW_UNKNOWN;
    const cw_toolkit *toolkit = cw_toolkit_find(own ? CW_MIN(CW_MAX(own, set.first), set.last) : set.last);
    if (toolkit && finding->module && file && file->origin != CW_INFERRED)
        CW_EACH(image, finding->module->images)
            if (image->kind <= CW_PTX && cw_toolkit_has_target(toolkit, image->sm, 0))
                add_target(arena, &set, image->sm);
    CW_SORT(set.sms, compare_sms);
    return set;
}

static const char *range_text(cw_arena *arena, const target_set *set)
{
    if (set->sms.count == 1 || set->first == CW_UNKNOWN)
        return cw_toolkits_for(arena, set->sms.items[0]);
    const char *first = cw_version_text(arena, set->first);
    if (set->last == cw_newest_toolkit()->version)
        return cw_format(arena, "CUDA %s or newer", first);
    return set->last == set->first
               ? cw_format(arena, "CUDA %s", first)
               : cw_format(arena, "CUDA %s to %s", first, cw_version_text(arena, set->last));
}

void cw_advise_rebuild(cw_report *report, cw_finding *finding)
{
    cw_arena *arena = report->facts->arena;
    if (!finding->gpu || finding->gpu->sm == CW_UNKNOWN)
        return;
    if (cw_is_vendor_package(finding->package) ||
        (finding->artifact && cw_is_cuda_library_file(finding->artifact->path))) {
        cw_fix_or(report, finding, NULL,
                  "use this library of NVIDIA's, and the program that loads it, as made for %s",
                  cw_toolkits_for(arena, finding->gpu->sm));
        return;
    }
    target_set set = targets_for(report, finding);
    cw_text plain = {.arena = arena}, dotted = {.arena = arena};
    CW_EACH(sm, set.sms) {
        cw_text_add_item(&plain, ";", cw_format(arena, "%d", *sm));
        cw_text_add_item(&dotted, ";", cw_capability_text(arena, *sm));
    }
    if (finding->module && cw_module_has(finding->module, CW_PTX))
        cw_text_add(&dotted, "+PTX");
    // There is no compute_21.
    int sm = finding->gpu->sm, virtual = sm == 21 ? 20 : sm;
    cw_fix_or(report, finding,
              cw_format(arena, "%s; %s", cw_set_variable(arena, finding, "CUDAARCHS", cw_text_string(&plain)),
                        cw_set_variable(arena, finding, "TORCH_CUDA_ARCH_LIST", cw_text_string(&dotted))),
              "rebuild it from clean with %s, adding `-gencode arch=compute_%d,code=sm_%d`%s; for CMake or a "
              "PyTorch extension",
              range_text(arena, &set), virtual, sm,
              cw_is_about_link_input(finding) ? ", in the device link too" : "");
}

void cw_advise_newer_driver(cw_report *report, cw_finding *finding)
{
    cw_arena *arena = report->facts->arena;
    cw_where where = cw_where_of(finding);
    const char *least = cw_least_driver(finding->needs_cuda, where.windows || where.wsl);
    const cw_architecture *architecture = finding->gpu ? cw_architecture_find(finding->gpu->sm) : NULL;
    int last = architecture ? architecture->last_driver : CW_UNKNOWN;
    // Where the need is not known, it is more than the present driver gives.
    int needed =
        finding->needs_cuda || !finding->machine ? finding->needs_cuda : finding->machine->driver.cuda + 1;
    if (last && needed > cw_driver_cuda(cw_format(arena, "%d", last)))
        cw_evidence_add(report, finding, CW_INFERRED, "no driver will do: branch %d is the last for %s GPUs",
                        last, architecture->name);
    else
        cw_remedy(report, finding, "newer-driver", CW_VALUES("least", least));
}
