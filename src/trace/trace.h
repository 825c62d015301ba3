// `cuwhy run`: from a command to what went wrong in it. Linux only.
#ifndef CW_TRACE_TRACE_H
#define CW_TRACE_TRACE_H

#include "base/map.h"
#include "os/launch.h"
#include "report/terminal.h"
#include "trace/outcome.h"

typedef struct {
    cw_strings command;
    cw_strings variables; // NAME=value, set for the command
    cw_slice shim;        // the library to preload
    int most_runs;
    cw_map *kernels_used; // if set, gets their mangled names, in the caller's arena
    bool as_built;        // for `run --fix`: the shim is the one that reports the build's compute capability
    // Completes the report of each run. May be NULL.
    void (*amend)(const void *context, const cw_trace *trace, cw_report *report);
    const void *context;
} cw_run_request;

// The latest run.
typedef struct {
    cw_arena arena; // owns the rest; the caller frees it
    int runs, most_runs;
    cw_launch_end end;
    cw_error why_not_started;
    cw_trace trace;
    cw_report report;
} cw_run;

// Runs the command until it fails or has run often enough. False if it could not even be tried.
bool cw_trace_run(cw_arena *arena, cw_run_request request, cw_run *run, cw_error *error);

static inline bool cw_run_has_failed(const cw_run *run)
{
    return run->trace.end.failed || cw_report_has_error(&run->report);
}

void cw_put_run(cw_terminal *out, const cw_run *run);

// The ranks of a job may share the file of --json or --kernels-used. It ends up with the gravest of their
// reports, or with the kernels of them all. Open it before the run. These fail with errno set, the first by
// returning -1; the others close the file.
int cw_run_file_open(const char *path);
bool cw_run_json_write(cw_arena *arena, const cw_run *run, int file);
bool cw_run_kernels_write(cw_arena *arena, cw_map *kernels, int file);
// From the file's start, whatever its position.
cw_strings cw_run_file_lines(cw_arena *arena, int file);
// Adds each of those to the set.
void cw_run_kernels_read(cw_arena *arena, cw_map *kernels, int file);

#endif
