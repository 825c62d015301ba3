// The findings of `run --fix`.
#include "fix/summary.h"

#include <string.h>

#include "base/demangle.h"
#include "base/map.h"
#include "check/check.h"
#include "data/libraries.h"
#include "model/shell.h"
#include "wire/record.h"

enum { NAMES_SHOWN = 3, MOST_WANTED = 10 };

#define SEEN(...) cw_evidence_add(report, finding, CW_OBSERVED, __VA_ARGS__)
#define LIMIT(...) cw_evidence_add(report, finding, CW_INFERRED, __VA_ARGS__)

static const char *owner_name(const cw_repair_outcome *outcome)
{
    return outcome->file ? cw_basename(outcome->file) : "code made or read at run time";
}

static cw_finding *add_finding(cw_report *report, cw_code code, cw_severity severity, cw_outcome_list group)
{
    cw_arena *arena = report->facts->arena;
    cw_finding *finding = cw_finding_add(report, code, severity, "%s", "");
    cw_gpu *gpu = CW_NEW(arena, cw_gpu);
    *gpu = cw_gpu_described(group.items[0]->gpu_name, group.items[0]->sm, CW_OBSERVED);
    finding->gpu = gpu;
    CW_EACH(each, group)
        if ((*each)->file)
            cw_strings_add_once(arena, &finding->files, (*each)->file);
    return finding;
}

// "3 modules of liba.so and libb.so for your H200 (sm_90)"
static const char *subject_of(cw_arena *arena, cw_outcome_list group, const cw_finding *finding)
{
    cw_strings names = {0};
    CW_EACH(each, group)
        cw_strings_add_once(arena, &names, owner_name(*each));
    return cw_format(arena, "%zu module%s of %s for your %s", group.count, cw_plural(group.count),
                     cw_list_in_words(arena, names, NAMES_SHOWN), cw_gpu_label(arena, finding->gpu));
}

static void add_lasting_fix(cw_report *report, cw_finding *finding, bool had_losses)
{
    int sm = finding->gpu->sm;
    cw_fix_add(report, finding,
               cw_format(report->facts->arena, "-gencode arch=compute_%d,code=sm_%d", sm, sm),
               "the lasting fix is a build for this GPU, with this nvcc flag%s",
               had_losses ? ", if the source can do without what was rejected" : "");
}

// One line for each file that has kernels which wait for their first use.
static void describe_first_uses(cw_report *report, cw_finding *finding, cw_outcome_list all)
{
    cw_arena *arena = report->facts->arena;
    cw_strings files = {0}, lines = {0};
    CW_EACH(each, all)
        if ((*each)->deferred_count)
            cw_strings_add_once(arena, &files, owner_name(*each));
    CW_EACH(file, files) {
        size_t waiting = 0, used = 0;
        CW_EACH(each, all) {
            bool is_its = cw_equal(owner_name(*each), *file);
            waiting += is_its ? (*each)->deferred_count : 0;
            used += is_its && (*each)->kernel;
        }
        CW_PUSH(arena, lines,
                cw_format(arena, "%s: %zu kernel%s translated on first use, of %zu that waited for it", *file,
                          used, used == 1 ? " was" : "s were", waiting));
    }
    cw_evidence_add_lines(report, finding, lines);
}

static void report_repaired(cw_report *report, cw_outcome_list all)
{
    cw_arena *arena = report->facts->arena;
    cw_finding *finding = add_finding(report, CW_CODE_REPAIRED, CW_NOTE, all);
    cw_outcome_list group = {0};
    size_t cached = 0, lost = 0;
    double seconds = 0;
    CW_EACH(each, all) {
        cached += (*each)->cached;
        lost += (*each)->lost_count;
        seconds += (*each)->milliseconds / 1000.0;
        if (!(*each)->kernel)
            CW_PUSH(arena, group, *each);
    }
    finding->message = cw_format(
        arena, "repaired %s%s", subject_of(arena, group, finding),
        lost ? cw_format(arena, ", except for %zu kernel%s whose launch fails", lost, cw_plural(lost)) : "");
    cw_describe_methods(report, finding, group);
    describe_first_uses(report, finding, all);
    if (cached == all.count)
        SEEN("it came from the cache; no file was changed");
    else if (seconds > 0)
        SEEN("that took %.1f s%s; no file was changed", seconds,
             !cached                   ? ""
             : all.count > group.count ? ", and the rest came from the cache"
                                       : cw_format(arena, ", and %zu came from the cache", cached));
    cw_describe_lost_kernels(report, finding, group);
    if (lost) {
        finding->severity = CW_WARNING;
        LIMIT("if the program launches such a kernel and does not check for errors, its results are wrong");
    }
    cw_describe_limits(report, finding, group);
    add_lasting_fix(report, finding, lost > 0 && group.count && !group.items[0]->translated);
}

static void add_refusals(cw_report *report, cw_finding *finding, cw_outcome_list group)
{
    cw_arena *arena = report->facts->arena;
    cw_strings lines = {0};
    CW_EACH(each, group) {
        const cw_image *source = &(*each)->source;
        cw_strings_add_once(
            arena, &lines,
            cw_format(arena, "--fix cannot repair %s: %s", owner_name(*each), (*each)->refusal));
        if (source->suffix && (*each)->lost_count && !cw_image_fits(source, (*each)->sm))
            cw_strings_add_once(arena, &lines,
                                cw_format(arena, "its PTX is for %s, whose own features this GPU lacks",
                                          cw_image_name(arena, source)));
    }
    cw_evidence_add_lines(report, finding, lines);
    cw_describe_lost_kernels(report, finding, group);
}

static bool explains(const cw_repair_outcome *outcome, const cw_finding *finding)
{
    if (!finding->module || !finding->artifact || !finding->gpu || finding->gpu->sm != outcome->sm)
        return false;
    return outcome->file ? cw_equal(cw_basename(outcome->file), cw_basename(finding->artifact->path))
                         : finding->artifact->kind == CW_DESCRIBED;
}

// Returns the refusals that explain no failure. NVIDIA's libraries hold much that they use only on other
// GPUs.
static cw_outcome_list join_failures(cw_report *report, cw_outcome_list refused)
{
    cw_arena *arena = report->facts->arena;
    cw_map used = {0};
    CW_EACH(each, report->findings) {
        cw_finding *finding = *each;
        cw_drop_repair_offers(finding);
        cw_outcome_list own = {0};
        CW_EACH(outcome, refused) {
            if (explains(*outcome, finding)) {
                CW_PUSH(arena, own, *outcome);
                cw_map_add(arena, &used, owner_name(*outcome));
            }
        }
        const char *obstacle = cw_repair_obstacle(arena, finding);
        if (own.count)
            add_refusals(report, finding, own);
        else if (obstacle)
            SEEN("--fix cannot repair it: %s", obstacle);
    }
    cw_outcome_list rest = {0};
    CW_EACH(outcome, refused)
        if (!cw_map_get(&used, owner_name(*outcome)) && !(*outcome)->by_nvidia)
            CW_PUSH(arena, rest, *outcome);
    return rest;
}

static cw_code code_of(const cw_repair_outcome *outcome)
{
    if (outcome->source.kind == CW_CUBIN || outcome->translated)
        return CW_CODE_GPU_TOO_NEW;
    if (cw_image_fits(&outcome->source, outcome->sm))
        return CW_CODE_PTX_TOO_NEW;
    return outcome->source.sm > outcome->sm ? CW_CODE_GPU_TOO_OLD : CW_CODE_ARCH_GAP;
}

// The trace knows only that a name was not found, so this takes the place of what it says about the kernel.
// `incident` may be NULL.
static void report_wanted(cw_report *report, const cw_trace *trace, const cw_incident *incident,
                          const cw_repair_outcome *outcome, cw_lost_kernel kernel)
{
    cw_arena *arena = report->facts->arena;
    const char *name = cw_demangle(arena, kernel.name);
    cw_report rest = {.facts = report->facts, .results = report->results};
    cw_finding *finding = add_finding(&rest, code_of(outcome), CW_ERROR, (cw_outcome_list){&outcome, 1, 1});
    finding->message = cw_format(arena, "the program needs %s, which cannot be repaired for your %s",
                                 cw_brief_name(arena, name), cw_gpu_label(arena, finding->gpu));
    if (incident)
        cw_trace_add_outcome(report, finding, trace, incident);
    else
        CW_PUSH(arena, finding->kernels, name);
    if (outcome->hollow) {
        finding->message =
            cw_format(arena, "the program launches %s, which has no body in the build for sm_%d",
                      cw_brief_name(arena, name), outcome->source.sm);
        SEEN("it takes parameters and reads none, so the launch was refused rather than left to do nothing");
        cw_trace_add_doubt(report, finding, (cw_translation_doubt){.built_for = outcome->source.sm});
    } else if (outcome->translated) {
        SEEN("it could not be translated: %s", kernel.reason);
    } else {
        SEEN("%s rejects it: %s", outcome->compiler, kernel.reason);
    }
    add_lasting_fix(report, finding, !outcome->translated);
    CW_EACH(other, report->findings)
        if (!cw_strings_have((*other)->kernels, finding->kernels.items[0]))
            CW_PUSH(arena, rest.findings, *other);
    *report = rest;
}

// The record cuts long names short.
static bool misses(const cw_incident *incident, const char *name)
{
    return (incident->error == CW_CU_NOT_FOUND || incident->in_runtime) && incident->kernel &&
           strncmp(name, incident->kernel, sizeof((cw_record_incident *)0)->kernel - 1) == 0;
}

// Backwards, since each goes to the front.
static void find_wanted(cw_report *report, const cw_trace *trace, cw_outcome_list repaired)
{
    for (size_t i = trace->incidents.count; i--;)
        CW_EACH(outcome, repaired)
            CW_EACH(kernel, (*outcome)->lost)
                if (misses(&trace->incidents.items[i], kernel->name))
                    report_wanted(report, trace, &trace->incidents.items[i], *outcome, *kernel);
}

// These were refused as they were used, whether or not the trace still has the call.
static void report_refused_kernels(cw_report *report, const cw_trace *trace, cw_outcome_list refused)
{
    for (size_t i = CW_MIN(refused.count, (size_t)MOST_WANTED); i--;) {
        cw_repair_outcome *outcome = CW_NEW(report->facts->arena, cw_repair_outcome);
        *outcome = *refused.items[i];
        outcome->translated = true;
        const cw_incident *first = NULL;
        CW_EACH(incident, trace->incidents)
            first = !first && misses(incident, outcome->kernel) ? incident : first;
        const char *reason =
            outcome->lost.count && !outcome->compiler ? outcome->lost.items->reason : outcome->refusal;
        report_wanted(report, trace, first, outcome, (cw_lost_kernel){outcome->kernel, reason});
        if (i + 1 == MOST_WANTED && refused.count > MOST_WANTED)
            cw_evidence_add(report, report->findings.items[0], CW_OBSERVED,
                            "%zu more kernels that it needs are left out here", refused.count - MOST_WANTED);
    }
}

// No failure was traced to these, so the program may never have wanted them.
static void report_refused(cw_report *report, cw_outcome_list group)
{
    const cw_repair_outcome *first = group.items[0];
    cw_finding *finding = add_finding(report, code_of(first), CW_WARNING, group);
    finding->message = cw_format(report->facts->arena, "could not repair %s",
                                 subject_of(report->facts->arena, group, finding));
    add_refusals(report, finding, group);
    LIMIT("that code fails just as it would without --fix, if the program uses it");
    add_lasting_fix(report, finding, first->lost_count > 0);
}

static void report_by_gpu(cw_report *report, cw_outcome_list all,
                          void (*report_group)(cw_report *, cw_outcome_list))
{
    cw_arena *arena = report->facts->arena;
    cw_map seen = {0};
    CW_EACH(first, all) {
        if (!cw_map_add(arena, &seen, cw_capability_text(arena, (*first)->sm)))
            continue;
        cw_outcome_list group = {0};
        CW_PUSH(arena, group, *first);
        CW_EACH(each, all)
            if (each != first && (*each)->sm == (*first)->sm)
                CW_PUSH(arena, group, *each);
        report_group(report, group);
    }
}

// Goes first, since no repair makes up for it.
static void report_if_unfit(cw_report *report, const char *library, const char *gpu_name, int sm)
{
    cw_arena *arena = report->facts->arena;
    CW_EACH(known, report->findings)
        if ((*known)->severity == CW_ERROR && cw_strings_have((*known)->files, library))
            return;
    cw_gpu *gpu = CW_NEW(arena, cw_gpu);
    *gpu = cw_gpu_described(gpu_name, sm, CW_OBSERVED);
    cw_report rest = {.facts = report->facts, .results = report->results};
    cw_finding *finding = cw_report_unfit_library(&rest, library, NULL, gpu);
    if (!finding)
        return;
    SEEN("the program loaded %s", library);
    CW_EACH(other, report->findings)
        CW_PUSH(arena, rest.findings, *other);
    *report = rest;
}

// A later process takes over the record of one that ended well, but the outcomes stay.
static void find_unfit_libraries(cw_report *report, const cw_trace *trace, cw_outcome_list refused)
{
    CW_EACH(outcome, refused)
        if ((*outcome)->by_nvidia && (*outcome)->file)
            report_if_unfit(report, (*outcome)->file, (*outcome)->gpu_name, (*outcome)->sm);
    CW_EACH(process, trace->processes) {
        const cw_gpu *gpu = cw_default_gpu((*process)->machine);
        CW_EACH(path, (*process)->objects)
            if (gpu && (*process)->initialised && cw_is_cuda_library_file(*path))
                report_if_unfit(report, *path, gpu->name, gpu->sm);
    }
}

static void report_change(cw_report *report, const cw_repair_outcome *change)
{
    cw_arena *arena = report->facts->arena;
    cw_finding *finding = cw_finding_add(report, CW_CODE_REPAIRED, CW_NOTE, "%s %s%s%s for this run",
                                         change->after ? "set" : "unset", change->variable,
                                         change->after ? "=" : "", change->after ? change->after : "");
    SEEN("%s", change->why);
    if (change->before)
        SEEN("its value was \"%s\"", change->before);
    cw_fix_add(report, finding, cw_set_variable(arena, finding, change->variable, change->after),
               "the lasting fix, also for any script that sets it");
}

static void report_told(cw_report *report, cw_outcome_list told, cw_outcome_list repaired)
{
    cw_arena *arena = report->facts->arena;
    cw_strings lines = {0};
    CW_EACH(each, told)
        cw_strings_add_once(arena, &lines,
                            cw_format(arena, "%s was told %s", owner_name(*each),
                                      cw_capability_text(arena, (*each)->reported_sm)));
    bool translated = false;
    CW_EACH(each, repaired)
        translated |= (*each)->translated;
    cw_finding *finding =
        cw_finding_add(report, CW_CODE_REPAIRED, told.count ? CW_NOTE : CW_WARNING,
                       told.count ? "reported the build's compute capability to the program"
                                  : "--as-built did not change the compute capability that the program sees");
    cw_evidence_add_lines(report, finding, lines);
    if (told.count)
        LIMIT("NVIDIA's libraries, NVML and all other properties of the GPU still tell the truth");
    else if (translated)
        LIMIT("the program did not ask, asked before it had loaded its GPU code, or asked through NVML or "
              "dlsym; a kernel without a body then does nothing, and gives no error");
    else
        SEEN("it bears only on machine code that is translated, and there was none");
}

void cw_report_repairs(cw_report *report, const cw_trace *trace, cw_repair_outcomes outcomes, bool as_built)
{
    cw_arena *arena = report->facts->arena;
    cw_outcome_list repaired = {0}, refused = {0}, refused_kernels = {0}, changes = {0}, told = {0};
    // Of the ranks that load one module, the one that compiled it has the most to tell.
    cw_map seen = {0};
    for (int cached = 0; cached < 2; cached++) {
        CW_EACH(outcome, outcomes) {
            if (outcome->cached != cached || (outcome->key && !cw_map_add(arena, &seen, outcome->key)))
                continue;
            cw_outcome_list *list = outcome->variable      ? &changes
                                    : outcome->reported_sm ? &told
                                    : !outcome->refusal    ? &repaired
                                    : outcome->kernel      ? &refused_kernels
                                                           : &refused;
            CW_PUSH(arena, *list, outcome);
        }
    }
    report_by_gpu(report, join_failures(report, refused), report_refused);
    find_wanted(report, trace, repaired);
    report_refused_kernels(report, trace, refused_kernels);
    find_unfit_libraries(report, trace, refused);
    if (as_built && trace->processes.count)
        report_told(report, told, repaired);
    CW_EACH(change, changes)
        report_change(report, *change);
    report_by_gpu(report, repaired, report_repaired);
}
