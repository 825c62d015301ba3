#include "patch/patch.h"
#include "cli/common.h"
#include "os/file.h"

static const cw_option options[] = {
    {"output", "OUT", "where to write: into OUT if that is a folder, else as OUT", .letter = 'o'},
    {"kernels", "FILE", .help = "translate only the kernels in FILE, from `run --fix --kernels-used`"},
    {"prune", .help = "drop the code for all other GPUs"},
    {"dry-run", .help = "write nothing, and list what would be repaired and refused"},
    {"force", .help = "overwrite an earlier copy"},
    {"strict", .help = "also repair code that seems built for other GPUs on purpose"},
    {0}};

static int run(cw_args *args)
{
    cw_case facts = {.arena = args->arena, .strict = cw_arg(args, "strict")};
    cw_patch_order order = {.paths = args->operands,
                            .output = cw_with_slashes(args->arena, cw_arg(args, "output")),
                            .kernels = cw_arg(args, "kernels"),
                            .prune = cw_arg(args, "prune"),
                            .dry_run = cw_arg(args, "dry-run"),
                            .overwrite = cw_arg(args, "force"),
                            .scan = cw_scan_with_progress()};
    if (!order.paths.count)
        return cw_usage_error(args, "patch needs a file, wheel or folder; see `cuwhy patch --help`");
    if (order.output ? !*order.output : !order.dry_run)
        return cw_usage_error(args, "patch writes a copy, and needs its place: -o OUT");
    if (!cw_args_collect_target(args, &facts))
        return CW_EXIT_USAGE;
    cw_patch_result result;
    cw_error error;
    bool done = cw_patch(&facts, &order, &result, &error);
    cw_end_progress();
    if (!done)
        return cw_usage_error(args, "%s", error.message);
    if (cw_arg(args, "json")) {
        json_t *document = cw_report_json(&result.report);
        cw_json_set_strings(document, "written", order.dry_run ? (cw_strings){0} : result.written);
        cw_print_json(document);
    } else {
        cw_terminal out = cw_args_terminal(args, stdout);
        cw_put_findings(&out, &result.report);
        cw_put_unread(&out, &facts);
        cw_print(&out, stdout);
    }
    return result.status;
}

const cw_command cw_command_patch = {
    .name = "patch",
    .operands = "PATH... -o OUT",
    .summary = "write a repaired copy of a program, library, wheel or environment",
    .details =
        "Adds code for the GPU, made from the PTX or the machine code that is there. The copy runs without "
        "cuwhy, and still runs where the original did. The original is never changed. Compiled code is kept "
        "in the cache of `run --fix`, so a run that was killed goes on where it stopped. Exit status 0: all "
        "of it will run; 1: some kernels will not; 2: nothing was written.",
    .order = 45,
    .options = {options, cw_target_options, cw_json_option},
    .examples = {"cuwhy patch ./simulate -o simulate-fixed",
                 "cuwhy patch dgl_cu102-0.5.2-*.whl -o fixed/ --gpu A100,H100",
                 "cuwhy patch ~/venv -o venv-fixed", "cuwhy patch libbig.so -o fixed/ --kernels used.txt",
                 "cuwhy patch big.whl -o small/ --gpu 8.6 --prune"},
    .run = run};
