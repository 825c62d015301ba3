#include <errno.h>
#include <string.h>

#include "cli/common.h"
#include "fix/fix.h"

extern const char cw_shim_library[], cw_as_built_shim_library[];
extern const size_t cw_shim_library_size, cw_as_built_shim_library_size;

static const cw_option options[] = {
    {"fix", .help = "repair GPU code that does not fit as it is loaded, and harmful CUDA_* variables"},
    {"as-built",
     .help = "with --fix, tell the program that the GPU is the one that its translated code was built for"},
    {"kernels-used", "FILE", .help = "write the names of the kernels that the program uses to FILE"},
    {"repeat", "N", .help = "run the command up to N times, until a failure shows"},
    {"json", "FILE", "also write the findings to FILE as JSON", .value_optional = true},
    {0}};

// Opened before the run, so that a wrong path does not show only after a long job.
static bool open_output(cw_args *args, const char *path, int *file)
{
    *file = path ? cw_run_file_open(path) : -1;
    if (path && *file < 0)
        cw_usage_error(args, "cannot write %s: %s", path, strerror(errno));
    return !path || *file >= 0;
}

static int run_command(cw_args *args)
{
    const char *repeat = cw_arg(args, "repeat"), *path = cw_arg(args, "json");
    const char *list_path = cw_arg(args, "kernels-used");
    cw_map kernels = {0};
    cw_run_request request = {.command = args->operands,
                              .shim = {cw_shim_library, cw_shim_library_size},
                              .kernels_used = list_path ? &kernels : NULL,
                              .as_built = cw_arg(args, "as-built") != NULL,
                              .most_runs = repeat ? cw_slice_number(cw_slice_of(repeat)) : 1};
    if (!request.command.count)
        return cw_usage_error(args, "run needs a command: cuwhy run -- COMMAND [ARGUMENT...]");
    if (request.most_runs < 1)
        return cw_usage_error(args, "--repeat takes a number from 1, not \"%s\"", repeat);
    if (path && !path[0])
        return cw_usage_error(args, "run takes --json=FILE, because standard output belongs to the command");
    if (request.as_built && !cw_arg(args, "fix"))
        return cw_usage_error(args, "--as-built needs --fix");
    if (request.as_built)
        request.shim = (cw_slice){cw_as_built_shim_library, cw_as_built_shim_library_size};
    int json, list;
    if (!open_output(args, path, &json) || !open_output(args, list_path, &list))
        return CW_EXIT_USAGE;

    cw_run run;
    cw_error error;
    if (!(cw_arg(args, "fix") ? cw_fix_run : cw_trace_run)(args->arena, request, &run, &error))
        return cw_usage_error(args, "%s", error.message);
    if (list_path && !cw_run_kernels_write(args->arena, &kernels, list))
        cw_usage_error(args, "cannot write %s: %s", list_path, strerror(errno));
    if (!run.end.started)
        cw_usage_error(args, "%s: %s", request.command.items[0], run.why_not_started.message);
    if (path && !cw_run_json_write(args->arena, &run, json))
        cw_usage_error(args, "cannot write %s: %s", path, strerror(errno));
    cw_terminal out = cw_args_terminal(args, stderr);
    cw_put_run(&out, &run);
    cw_print(&out, stderr);
    cw_arena_free(&run.arena);
    cw_launch_end_likewise(run.end);
    return run.end.status;
}

const cw_command cw_command_run = {
    .name = "run",
    .operands = "-- COMMAND [ARGUMENT...]",
    .summary = "run a program, and explain the first CUDA failure in it or its children",
    .details = "The program needs no rebuild. It keeps its input, output, signals and exit status; cuwhy "
               "writes to standard error once it has ended.",
    .order = 35,
    .options = {options},
    .examples = {"cuwhy run -- python train.py", "cuwhy run --fix -- ./built-for-a-newer-gpu",
                 "cuwhy run --repeat 200 -- ./fails-now-and-then"},
    .operands_end_options = true,
    .run = run_command};
