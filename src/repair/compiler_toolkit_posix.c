// ptxas and nvJitLink: for PTX that is too new for the driver, and for when the driver's linker is out of
// reach.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "data/toolkits.h"
#include "format/ptx.h"
#include "os/file.h"
#include "os/launch.h"
#include "os/system.h"
#include "repair/compiler.h"

enum { NOT_STARTED = 127 };
enum { LARGEST_OUTPUT = 1 << 30, VERSION_SECONDS = 20, JITLINK_CUBIN = 1, JITLINK_PTX = 2 };

static cw_strings ptxas_flags(cw_arena *arena, const cw_ptx_options *options)
{
    cw_strings flags = {0};
    if (options->max_registers)
        CW_PUSH(arena, flags, cw_format(arena, "-maxrregcount=%d", options->max_registers));
    if (options->optimisation >= 0)
        CW_PUSH(arena, flags, cw_format(arena, "-O%d", CW_MIN(options->optimisation, 3)));
    if (options->load_cache)
        CW_PUSH(arena, flags, cw_format(arena, "-dlcm=%s", options->load_cache));
    if (options->no_fma)
        CW_PUSH(arena, flags, "--fmad=false");
    return flags;
}

static const char *arch_flag(cw_arena *arena, const cw_compile_job *job)
{
    return cw_format(arena, "-arch=sm_%d%s", job->sm, job->arch_specific ? "a" : "");
}

// A compiler that does not know the GPU says so of its option, or of the .target line.
static bool blames_code(const char *log)
{
    return (strstr(log, "error") || strstr(log, ", line ")) && !strstr(log, "for option") &&
           !cw_log_tells_of_crash(log) && !strstr(log, "Unsupported .target") &&
           !strstr(log, "Unknown .target");
}

static const char *path_of(cw_arena *arena, FILE *file)
{
    return cw_format(arena, "/proc/self/fd/%d", fileno(file));
}

// The exit status, or minus the signal that ended it. The child dies with us, since no one would read its
// output.
static int run_logged(cw_strings argv, FILE *log)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(fileno(log), STDOUT_FILENO);
        dup2(fileno(log), STDERR_FILENO);
        execv(argv.items[0], (char *const *)argv.items);
        _exit(NOT_STARTED);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return NOT_STARTED;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static cw_compiled assemble(cw_arena *arena, const cw_ptx_compiler *ptxas, const cw_compile_job *job,
                            FILE *files[3])
{
    const cw_unit *unit = &job->units.items[0];
    if (fwrite(unit->bytes.data, 1, unit->bytes.size, files[0]) != unit->bytes.size || fflush(files[0]))
        return (cw_compiled){.log = "its input cannot be written to a temporary file"};
    cw_strings argv = {0}, flags = ptxas_flags(arena, &unit->options);
    CW_PUSH(arena, argv, ptxas->path);
    if (job->is_urgent && ptxas->cuda >= CW_VERSION(13, 0)) // 12.4 lacks the option
        CW_PUSH(arena, argv, "--split-compile=8");
    CW_EACH(flag, flags)
        CW_PUSH(arena, argv, *flag);
    const char *rest[] = {arch_flag(arena, job), path_of(arena, files[0]), "-o", path_of(arena, files[1]),
                          NULL};
    for (size_t i = 0; i < CW_COUNT(rest); i++)
        CW_PUSH(arena, argv, rest[i]);
    int status = run_logged(argv, files[2]);
    cw_error ignored;
    cw_slice cubin = cw_read_file(arena, path_of(arena, files[1]), LARGEST_OUTPUT, &ignored);
    const char *log = cw_read_file(arena, path_of(arena, files[2]), LARGEST_OUTPUT, &ignored).data;
    if (status == 0 && cubin.size)
        return (cw_compiled){.cubin = (uint8_t *)cubin.data, .size = cubin.size};
    if (status < 0)
        return (cw_compiled){.log = cw_signal_name(arena, -status), .crashed = true};
    log = log && *log ? log : "it ended without output";
    return (cw_compiled){
        .log = log, .rejected = status && blames_code(log), .crashed = cw_log_tells_of_crash(log)};
}

static cw_compiled compile_with_ptxas(cw_arena *arena, const cw_ptx_compiler *self, const cw_compile_job *job)
{
    if (job->relocatable)
        return (cw_compiled){.log = "it cannot link"};
    // Files without names leave nothing behind, however we end.
    FILE *files[] = {tmpfile(), tmpfile(), tmpfile()};
    cw_compiled result = {.log = "no temporary file can be made for it"};
    if (files[0] && files[1] && files[2])
        result = assemble(arena, self, job, files);
    for (size_t i = 0; i < CW_COUNT(files); i++)
        if (files[i])
            fclose(files[i]);
    return result;
}

typedef struct {
    int (*Version)(unsigned *, unsigned *);
    int (*Create)(void **, uint32_t, const char **);
    int (*AddData)(void *, int, const void *, size_t, const char *);
    int (*Complete)(void *);
    int (*GetLinkedCubinSize)(void *, size_t *);
    int (*GetLinkedCubin)(void *, void *);
    int (*GetErrorLogSize)(void *, size_t *);
    int (*GetErrorLog)(void *, char *);
    int (*Destroy)(void **);
} jitlink;

static bool load_jitlink(const char *path, jitlink *nv)
{
    cw_error ignored;
    void *library = cw_load_library(path, &ignored);
#define FIND(name) (nv->name = (__typeof__(nv->name))cw_library_function(library, "nvJitLink" #name))
    return library && FIND(Version) && FIND(Create) && FIND(AddData) && FIND(Complete) &&
           FIND(GetLinkedCubinSize) && FIND(GetLinkedCubin) && FIND(GetErrorLogSize) && FIND(GetErrorLog) &&
           FIND(Destroy);
}

static cw_compiled compile_with_jitlink(cw_arena *arena, const cw_ptx_compiler *self,
                                        const cw_compile_job *job)
{
    // It takes one set of options for all units.
    cw_strings options = ptxas_flags(arena, &job->units.items[0].options);
    CW_EACH(option, options)
        *option = cw_format(arena, "-Xptxas=%s", *option);
    CW_PUSH(arena, options, arch_flag(arena, job));
    jitlink nv;
    void *link = NULL;
    if (!load_jitlink(self->path, &nv) || nv.Create(&link, (uint32_t)options.count, options.items))
        return (cw_compiled){.log = "it does not know this GPU"};
    cw_compiled result = {.unit = SIZE_MAX};
    int error = 0;
    for (size_t i = 0; !error && i < job->units.count; i++) {
        const cw_unit *unit = &job->units.items[i];
        bool is_ptx = unit->kind == CW_PTX;
        if ((error = nv.AddData(link, is_ptx ? JITLINK_PTX : JITLINK_CUBIN, unit->bytes.data,
                                unit->bytes.size + is_ptx, "module")))
            result.unit = i;
    }
    if (!error && !nv.Complete(link) && !nv.GetLinkedCubinSize(link, &result.size)) {
        uint8_t *cubin = cw_alloc(arena, result.size);
        result.cubin = nv.GetLinkedCubin(link, cubin) ? NULL : cubin;
    }
    size_t log_size = 0;
    nv.GetErrorLogSize(link, &log_size);
    char *log = cw_alloc(arena, log_size + 1);
    if (log_size)
        nv.GetErrorLog(link, log);
    result.log = log;
    result.rejected = blames_code(log);
    result.crashed = cw_log_tells_of_crash(log);
    nv.Destroy(&link);
    return result;
}

// Relative entries of a search path would mean another folder here than in the program.
static void add_if_present(cw_arena *arena, cw_strings *found, const char *folder, const char *name)
{
    const char *path =
        folder && *folder == '/' ? cw_real_path(arena, cw_path_join(arena, folder, name)) : NULL;
    if (path && cw_path_type(path) == CW_REGULAR)
        cw_strings_add_once(arena, found, path);
}

static void add_from_search_path(cw_arena *arena, cw_strings *found, const char *variable, const char *name)
{
    const char *value = cw_getenv(arena, variable);
    cw_strings folders = cw_split(arena, value ? value : "", ':');
    CW_EACH(folder, folders)
        add_if_present(arena, found, *folder, name);
}

const char *cw_find_chosen_ptxas(cw_arena *arena)
{
    cw_strings found = {0};
    add_from_search_path(arena, &found, "PATH", "ptxas");
    return found.count ? found.items[0] : NULL;
}

cw_strings cw_find_toolkit_compilers(cw_arena *arena, cw_strings objects, int driver_cuda)
{
    const char *library = cw_format(arena, "libnvJitLink.so.%d", CW_MAJOR(driver_cuda));
    cw_strings found = {0}, roots = {0};
    add_from_search_path(arena, &found, "PATH", "ptxas");
    CW_EACH(ptxas, found)
        CW_PUSH(arena, roots, cw_dirname(arena, cw_dirname(arena, *ptxas)));
    add_from_search_path(arena, &found, "LD_LIBRARY_PATH", library);
    CW_EACH(object, objects)
        if (cw_starts_with(cw_basename(*object), "libnvJitLink.so"))
            add_if_present(arena, &found, cw_dirname(arena, *object), library);
    static const char *const homes[] = {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"};
    for (size_t i = 0; i < CW_COUNT(homes); i++)
        CW_PUSH(arena, roots, cw_getenv(arena, homes[i]));
    cw_strings installed = cw_paths_in(arena, "/usr/local", "cuda", "");
    CW_EACH(root, installed)
        CW_PUSH(arena, roots, *root);
    CW_EACH(root, roots) {
        add_if_present(arena, &found, *root, "bin/ptxas");
        add_if_present(arena, &found, *root, cw_path_join(arena, "lib64", library));
        add_if_present(arena, &found, *root, cw_path_join(arena, "lib", library));
    }
    return found;
}

static cw_ptx_compiler open_compiler(cw_arena *arena, const char *path)
{
    cw_ptx_compiler compiler = {.name = "ptxas", .path = path, .compile = compile_with_ptxas};
    if (cw_starts_with(cw_basename(path), "libnvJitLink")) {
        jitlink nv;
        unsigned major = 0, minor = 0;
        compiler.name = "nvJitLink";
        compiler.compile = compile_with_jitlink;
        if (load_jitlink(path, &nv) && !nv.Version(&major, &minor))
            compiler.cuda = (int)CW_VERSION(major, minor);
    } else {
        cw_child child = {.argv = (const char *[]){path, "--version", NULL}};
        cw_run_children(arena, &child, 1, VERSION_SECONDS);
        compiler.whole_program = true;
        compiler.cuda = cw_release_named_in(cw_slice_of(child.output));
    }
    compiler.name = cw_format(arena, "%s %s", compiler.name, cw_version_text(arena, compiler.cuda));
    return compiler;
}

// Of one version, ptxas comes first: it compiles a whole program as such.
static int newest_first(const void *a, const void *b)
{
    const cw_ptx_compiler *one = a, *other = b;
    return one->cuda != other->cuda ? other->cuda - one->cuda : strcmp(other->name, one->name);
}

cw_ptx_compilers cw_open_toolkit_compilers(cw_arena *arena, cw_strings paths, int driver_cuda)
{
    cw_ptx_compilers compilers = {0};
    CW_EACH(path, paths) {
        cw_ptx_compiler compiler = open_compiler(arena, *path);
        if (compiler.cuda != CW_UNKNOWN && cw_runtime_needs(compiler.cuda) <= driver_cuda)
            CW_PUSH(arena, compilers, compiler);
    }
    CW_SORT(compilers, newest_first);
    return compilers;
}
