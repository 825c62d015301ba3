// `run` watches a program through LD_PRELOAD, which Windows lacks.
#include "cli/common.h"

static const char refusal[] =
    "run is not available on Windows. Use `cuwhy check PATH` on the program or its environment, or save its "
    "output and use `cuwhy explain FILE`. Inside WSL, use cuwhy for Linux.";

// Those of Linux, so that a command copied from there gets the refusal, not "unknown option".
static const cw_option options[] = {{"repeat", "N", .help = "Linux only"},
                                    {"json", "FILE", "Linux only", .value_optional = true},
                                    {"fix", .help = "Linux only"},
                                    {"as-built", .help = "Linux only"},
                                    {"kernels-used", "FILE", .help = "Linux only"},
                                    {0}};

static int run(cw_args *args)
{
    return cw_usage_error(args, "%s", refusal);
}

const cw_command cw_command_run = {.name = "run",
                                   .operands = "-- COMMAND [ARGUMENT...]",
                                   .summary = "not available on Windows",
                                   .details = refusal,
                                   .order = 35,
                                   .options = {options},
                                   .operands_end_options = true,
                                   .run = run};
