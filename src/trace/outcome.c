#include "trace/outcome.h"

#include "base/demangle.h"
#include "data/errors.h"

#define SEEN(...) cw_evidence_add(report, finding, CW_OBSERVED, __VA_ARGS__)

static const char *outcome_text(cw_arena *arena, const cw_trace *trace, const cw_incident *incident)
{
    if (incident->error)
        return cw_format(arena, "returned %s", cw_cuda_error_text(arena, incident->error));
    if (incident->returned)
        return "succeeded this time, but can crash or hit another handle";
    if (trace->end.crashed)
        return cw_format(arena, "never returned: the process crashed (%s) inside the driver",
                         trace->end.signal);
    return "never returned: the process ended inside the driver";
}

void cw_trace_add_outcome(cw_report *report, cw_finding *finding, const cw_trace *trace,
                          const cw_incident *incident)
{
    cw_arena *arena = report->facts->arena;
    const cw_call_site *site = &incident->site;
    const char *process = "";
    if (trace->processes.count > 1)
        process = cw_format(arena, " of %s (process %d)", incident->process->name, incident->process->pid);
    SEEN("the call: %s%s", cw_call_details(arena, site), process);
    SEEN("%s %s", site->runtime_call && !incident->in_runtime ? site->driver_call : "it",
         outcome_text(arena, trace, incident));
    if (incident->reason)
        SEEN("the driver's log says: %s", incident->reason);
    if (incident->kernel)
        CW_PUSH(arena, finding->kernels, cw_demangle(arena, incident->kernel));
    const char *file = site->python_file ? site->python_file : site->file ? site->file : site->object;
    if (file && !finding->files.count && !finding->artifact)
        CW_PUSH(arena, finding->files, file);
}

void cw_trace_add_doubt(cw_report *report, cw_finding *finding, cw_translation_doubt doubt)
{
    cw_evidence_add(
        report, finding, CW_INFERRED,
        "the cause may be host code that picks a path by the GPU, while its kernels were built for sm_%d",
        doubt.built_for);
    if (!doubt.as_built)
        cw_fix_add(
            report, finding, NULL,
            "if so, add --as-built to `cuwhy run --fix`, which tells the program that the GPU is sm_%d",
            doubt.built_for);
    else if (doubt.shared_asked)
        cw_fix_add(report, finding, NULL,
                   "try without --as-built: the program may count on all the shared memory of sm_%d",
                   doubt.built_for);
}
