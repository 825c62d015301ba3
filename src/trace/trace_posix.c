#include "trace/trace.h"

#include <fcntl.h>
#include <unistd.h>

#include "os/system.h"
#include "trace/conclude.h"
#include "trace/read.h"
#include "wire/record.h"

static void run_once(const cw_run_request *request, const cw_launchpad *pad, cw_run *run)
{
    cw_arena *arena = &run->arena;
    cw_arena_free(arena);
    cw_launchpad_sweep(arena, pad);
    run->end = cw_launch(arena, pad, request->command, request->variables, &run->why_not_started);
    run->runs++;
    cw_command_end end = {.failed = run->end.status && !run->end.interrupted,
                          .signal = run->end.signal ? cw_signal_name(arena, run->end.signal) : NULL,
                          .crashed = cw_signal_is_crash(run->end.signal)};
    run->trace = cw_collect_trace(arena, pad->folder, end);
    run->report = cw_conclude_trace(arena, &run->trace, cw_own_path(arena));
    if (request->amend)
        request->amend(request->context, &run->trace, &run->report);
}

static void collect_kernels(cw_arena *arena, cw_map *kernels, const cw_launchpad *pad)
{
    int file = open(cw_format(arena, CW_RECORD_KERNELS, pad->folder), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return;
    cw_run_kernels_read(arena, kernels, file);
    close(file);
}

bool cw_trace_run(cw_arena *arena, cw_run_request request, cw_run *run, cw_error *error)
{
    cw_launchpad pad;
    if (!cw_launchpad_open(arena, request.shim, &pad, error))
        return false;
    CW_PUSH(arena, request.variables, cw_format(arena, CW_RECORD_FOLDER_VARIABLE "=%s", pad.folder));
    *run = (cw_run){.most_runs = request.most_runs};
    if (request.kernels_used)
        CW_PUSH(arena, request.variables, CW_RECORD_KERNELS_VARIABLE "=1");
    do {
        run_once(&request, &pad, run);
        if (request.kernels_used)
            collect_kernels(arena, request.kernels_used, &pad);
    } while (run->runs < run->most_runs && !cw_run_has_failed(run) && !run->end.interrupted);
    cw_launchpad_close(&pad);
    return true;
}

// Nothing for a command that never touched CUDA.
static const char *closing_line(cw_arena *arena, const cw_run *run)
{
    const cw_trace *trace = &run->trace;
    if (!trace->processes.count || cw_report_has_error(&run->report))
        return NULL;
    if (trace->end.failed && !run->report.findings.count)
        return cw_format(arena, "the command %s, but no CUDA call explains that",
                         trace->end.signal ? cw_format(arena, "died of %s", trace->end.signal)
                                           : cw_format(arena, "exited with status %d", run->end.status));
    return run->report.findings.count || run->most_runs > 1 ? NULL : "no CUDA failure seen";
}

static const char *rate_line(cw_arena *arena, const cw_run *run)
{
    if (run->most_runs == 1 || !run->end.started)
        return NULL;
    if (!cw_run_has_failed(run))
        return cw_format(arena, "no failure in %d run%s", run->runs, cw_plural((size_t)run->runs));
    return cw_format(arena, "run %d of %d failed: a rate of 1 in %d so far", run->runs, run->most_runs,
                     run->runs);
}

void cw_put_run(cw_terminal *out, const cw_run *run)
{
    cw_put_findings(out, &run->report);
    const char *lines[] = {
        closing_line(out->text.arena, run), rate_line(out->text.arena, run),
        run->trace.incomplete ? "some failed calls or processes could not be recorded" : NULL,
        run->trace.unknown_table ? "this driver's table for runtimes before CUDA 12 has an unknown shape, so "
                                   "the code that they load is neither watched nor repaired"
                                 : NULL};
    for (size_t i = 0; i < CW_COUNT(lines); i++) {
        if (lines[i]) {
            cw_put(out, CW_NO_STYLE, "cuwhy: %s", lines[i]);
            cw_newline(out);
        }
    }
}
