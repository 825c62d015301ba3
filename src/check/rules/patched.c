// A copy from `cuwhy patch` fits its GPU even where kernels were left out. Only its record tells of those.
#include "base/demangle.h"
#include "check/rule.h"

static void report_left_out(cw_report *report, const cw_result *result, const cw_patch_record *record)
{
    cw_arena *arena = report->facts->arena;
    cw_finding *finding = cw_finding_add(
        report, CW_CODE_REPAIRED, report->facts->strict ? CW_ERROR : CW_WARNING,
        "%s was patched for %s without %d kernel%s, whose launch fails", cw_basename(result->artifact->path),
        cw_gpu_label(arena, result->gpu), record->left_out, cw_plural((size_t)record->left_out));
    finding->machine = result->machine;
    finding->gpu = result->gpu;
    finding->artifact = result->artifact;
    finding->package = result->artifact->package;
    CW_PUSH(arena, finding->files, result->artifact->path);
    CW_EACH(name, record->kernels)
        CW_PUSH(arena, finding->kernels, cw_demangle(arena, *name));
    cw_evidence_add_lines(report, finding, finding->kernels);
    if (record->unlisted)
        cw_evidence_add(report, finding, CW_OBSERVED,
                        "the list given to `cuwhy patch --kernels` lacked %d of them; to add any, patch the "
                        "original again",
                        record->unlisted);
    cw_advise_rebuild(report, finding);
}

static void check(cw_report *report, const cw_machine *machine)
{
    CW_EACH(result, report->results) {
        const cw_patch_record *last = NULL;
        CW_EACH(record, result->artifact->patches)
            if (record->left_out && record->sm == result->gpu->sm)
                last = record;
        if (last && result->machine == machine && result->verdict <= CW_JIT &&
            cw_gpu_stands_for_its_kind(machine, result->gpu))
            report_left_out(report, result, last);
    }
}

const cw_rule cw_rule_patched = {.stage = CW_STAGE_PACKAGES, .on_machine = check};
