// A stand-in for libcuda.so.1 with GPUs of sm_90, for the tests of kernels that are translated on first use.
// As the real one, it has a function for each context and hands out a dead handle's address again.
//
// It runs no code. A kernel with next to none traps, "kN" stores N, "bump" counts in its module's variable,
// and "asserts" fails. STANDIN_GPUS is how many GPUs there are.
#include <elf.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    INVALID = 1,
    NO_IMAGE = 209,
    BAD_HANDLE = 400,
    NOT_FOUND = 500,
    ASSERT = 710,
    TRAP = 719,
    CAPTURING = 900
};
enum { STUB_BYTES = 512, DEFAULT_SHARED = 49152, MOST_SHARED = 232448, RELAXED = 2, MOST_OBJECTS = 1024 };

// A library has no context, and neither have its kernels.
typedef struct object {
    int alive, total, most_shared;
    const int *context;
    struct object *root; // the loaded module or library
    char *cubin;
    char name[2048]; // of a kernel or function
} object;

typedef struct {
    object *function;
    unsigned grid[3], block[3], shared;
    int ***parameters;
    void *extra;
    object *kernel;
    void *context;
} node;

static object objects[MOST_OBJECTS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int contexts[2], sticky, capturing;
static _Thread_local const int *current, *below;
static _Thread_local int capture_mode;

static object *make(object *root, const int *context, const char *name)
{
    object *found = NULL;
    pthread_mutex_lock(&lock);
    for (object *each = objects; each < objects + MOST_OBJECTS; each++)
        if (root && each->alive && each->root == root && each->context == context &&
            !strcmp(each->name, name))
            found = each;
    for (object *each = objects; each < objects + MOST_OBJECTS; each++) {
        if (found || each->alive)
            continue;
        found = each;
        *each = (object){1, .most_shared = DEFAULT_SHARED, context, root ? root : each};
        snprintf(each->name, sizeof each->name, "%s", name);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static void end(const object *root, const int *context)
{
    pthread_mutex_lock(&lock);
    for (object *each = objects; each < objects + MOST_OBJECTS; each++)
        if (root ? each->root == root : each->context == context)
            each->alive = 0;
    pthread_mutex_unlock(&lock);
}

// Counts the cubin's kernels up to the one with that name or number, which it describes.
static size_t find_code(const char *cubin, const char **name, size_t number, size_t *size)
{
    const Elf64_Ehdr *header = (const void *)cubin;
    const Elf64_Shdr *sections = (const void *)(cubin + header->e_shoff);
    size_t count = 0;
    for (size_t i = 0; i < header->e_shnum; i++) {
        const char *title = cubin + sections[header->e_shstrndx].sh_offset + sections[i].sh_name;
        if (strncmp(title, ".text.", 6) != 0)
            continue;
        if (*name ? !strcmp(title + 6, *name) : count == number) {
            *name = title + 6;
            *size = sections[i].sh_size;
            break;
        }
        count++;
    }
    return count;
}

static size_t code_size(const object *root, const char *name)
{
    size_t size = 0;
    find_code(root->cubin, &name, 0, &size);
    return size;
}

static int load(object **loaded, const char *image, const int *context)
{
    const Elf64_Ehdr *header = (const void *)image;
    if (memcmp(image, ELFMAG, SELFMAG) != 0 || (header->e_flags >> 8 & 0xff) != 90)
        return NO_IMAGE;
    if (sticky || (capturing && capture_mode != RELAXED))
        return sticky ? sticky : CAPTURING;
    size_t sections = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    size_t segments = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
    size_t size = sections > segments ? sections : segments;
    *loaded = make(NULL, context, "");
    (*loaded)->cubin = memcpy(malloc(size), image, size);
    return 0;
}

static int look_up(object **found, object *in, const char *name)
{
    if (!code_size(in->root, name))
        return NOT_FOUND;
    *found = make(in->root, in->context, name);
    return 0;
}

static int count_kernels(unsigned *count, const object *in)
{
    *count = (unsigned)find_code(in->root->cubin, &(const char *){NULL}, SIZE_MAX, NULL);
    return 0;
}

static int enumerate(object **found, unsigned most, object *in)
{
    for (size_t i = 0, size; i < most; i++) {
        const char *name = NULL;
        find_code(in->root->cubin, &name, i, &size);
        if (name)
            look_up(&found[i], in, name);
    }
    return 0;
}

static int name_of(const char **name, const object *kernel)
{
    *name = kernel->name;
    return 0;
}

static object *function_of(object *kernel)
{
    return kernel->context ? kernel : make(kernel->root, current, kernel->name);
}

static int launch(object *kernel, unsigned shared, int ***parameters)
{
    if (!kernel->alive || (kernel = function_of(kernel))->context != current)
        return BAD_HANDLE;
    if (shared > (unsigned)kernel->most_shared)
        return INVALID;
    if (!strcmp(kernel->name, "bump"))
        kernel->root->total++;
    if (!strcmp(kernel->name, "asserts"))
        sticky = ASSERT;
    else if (code_size(kernel->root, kernel->name) > STUB_BYTES || !strcmp(kernel->name, "bump"))
        ***parameters = (int)strtol(kernel->name + 1, NULL, 10);
    else if (strcmp(kernel->name, "hollow") != 0)
        sticky = TRAP;
    return 0;
}

static int attribute_of(object *kernel, int attribute)
{
    enum { REGISTERS = 4, PTX_VERSION = 5, DYNAMIC_SHARED = 8 };
    if (attribute == REGISTERS)
        return code_size(kernel->root, kernel->name) > STUB_BYTES ? 32 : 4;
    return attribute == PTX_VERSION ? 80 : attribute == DYNAMIC_SHARED ? function_of(kernel)->most_shared : 0;
}

static int allow_shared(object *kernel, int bytes)
{
    if (bytes > MOST_SHARED)
        return INVALID;
    function_of(kernel)->most_shared = bytes;
    return 0;
}

static int set_node(node *kept, const node *given)
{
    static int **parameters[1];
    object *function = function_of(given->function ? given->function : given->kernel);
    parameters[0] = given->parameters[0];
    *kept = *given;
    kept->parameters = parameters;
    kept->function = function;
    kept->kernel = function->root->context ? NULL : make(function->root, NULL, function->name);
    return 0;
}

static int gpu_count(void)
{
    const char *given = getenv("STANDIN_GPUS");
    return given ? (int)strtol(given, NULL, 10) : 1;
}

// For the tests alone.
int standin_loaded(void)
{
    int count = 0;
    for (object *each = objects; each < objects + MOST_OBJECTS; each++)
        count += each->alive && each->root == each;
    return count;
}

// NOLINTBEGIN(misc-unused-parameters,clang-diagnostic-unused-parameter)
// clang-format off
#define API(name, parameters, ...) int name parameters { __VA_ARGS__; return 0; }
#define SHAPE int gx, int gy, int gz, int bx, int by, int bz, unsigned shared, void *stream
API(cuInit, (void), )
API(cuDriverGetVersion, (int *version), *version = 13000)
API(cuModuleGetLoadingMode, (int *mode), *mode = 2)
API(cuDeviceGetCount, (int *count), *count = gpu_count())
API(cuDeviceGetName, (char *name, int size), snprintf(name, (size_t)size, "Stand-in"))
API(cuDeviceGetAttribute, (int *value, int which), *value = which == 75 ? 9 : which == 97 ? MOST_SHARED : 0)
API(cuDeviceComputeCapability, (int *major, int *minor), *major = 9; *minor = 0)
API(cuDevicePrimaryCtxRetain, (int **context, int device), *context = &contexts[device])
API(cuDevicePrimaryCtxReset_v2, (int device), end(NULL, &contexts[device]))
API(cuCtxSetCurrent, (const int *context), current = context)
API(cuCtxGetCurrent, (const int **context), *context = current)
API(cuCtxPushCurrent_v2, (const int *context), below = current; current = context)
API(cuCtxPopCurrent_v2, (void), current = below)
API(cuCtxGetDevice, (int *device), *device = (int)(current - contexts))
API(cuCtxSynchronize, (void), return sticky)
API(cuMemAlloc_v2, (void **memory, size_t size), *memory = calloc(1, size))
API(cuMemcpyDtoH_v2, (void *to, const void *from, size_t size), memcpy(to, from, size))
API(cuModuleLoadData, (object **module, const char *image), return load(module, image, current))
API(cuLibraryLoadData, (object **library, const char *image), return load(library, image, NULL))
API(cuModuleUnload, (object *module), end(module, NULL))
API(cuLibraryUnload, (object *library), end(library, NULL))
API(cuModuleGetFunction, (object **found, object *in, const char *name), return look_up(found, in, name))
API(cuLibraryGetKernel, (object **found, object *in, const char *name), return look_up(found, in, name))
API(cuLibraryGetModule, (object **module, object *library), *module = make(library, current, ""))
API(cuFuncGetModule, (object **module, object *function), *module = make(function->root, function->context, ""))
API(cuKernelGetFunction, (object **function, object *kernel), *function = function_of(kernel))
API(cuModuleGetGlobal_v2, (int **address, size_t *size, object *module), *address = &module->root->total)
API(cuModuleGetFunctionCount, (unsigned *count, object *in), count_kernels(count, in))
API(cuLibraryGetKernelCount, (unsigned *count, object *in), count_kernels(count, in))
API(cuModuleEnumerateFunctions, (object **found, unsigned most, object *in), enumerate(found, most, in))
API(cuLibraryEnumerateKernels, (object **found, unsigned most, object *in), enumerate(found, most, in))
API(cuFuncGetName, (const char **name, object *kernel), name_of(name, kernel))
API(cuKernelGetName, (const char **name, object *kernel), name_of(name, kernel))
API(cuFuncGetAttribute, (int *value, int which, object *kernel), *value = attribute_of(kernel, which))
API(cuKernelGetAttribute, (int *value, int which, object *kernel), *value = attribute_of(kernel, which))
API(cuFuncSetAttribute, (object *kernel, int which, int value), return allow_shared(kernel, value))
API(cuKernelSetAttribute, (int which, int value, object *kernel), return allow_shared(kernel, value))
API(cuLaunchKernel, (object *kernel, SHAPE, int ***parameters), return launch(kernel, shared, parameters))
API(cuLaunchCooperativeKernel, (object *kernel, SHAPE, int ***parameters), return launch(kernel, shared, parameters))
API(cuLaunchKernelEx, (unsigned *config, object *kernel, int ***parameters), return launch(kernel, config[6], parameters))
API(cuLaunchCooperativeKernelMultiDevice, (node *first), return launch(first->function, 0, first->extra))
API(cuLaunch, (object *kernel), sticky = TRAP)
API(cuStreamCreate, (void **stream), *stream = &capturing)
API(cuStreamBeginCapture_v2, (void), capturing = 1)
API(cuStreamEndCapture, (void *stream, node **graph), capturing = 0; *graph = calloc(1, sizeof **graph))
API(cuThreadExchangeStreamCaptureMode, (int *mode), int old = capture_mode; capture_mode = *mode; *mode = old)
API(cuGraphCreate, (node **graph), *graph = calloc(1, sizeof **graph))
API(cuGraphAddKernelNode_v2, (node **added, node *graph, void *a, size_t b, node *given), set_node(*added = graph, given))
API(cuGraphNodeSetParams, (node *kept, char *given), set_node(kept, (node *)(given + 16)))
API(cuGraphKernelNodeGetParams_v2, (node *kept, node *out), *out = *kept)
API(cuGraphInstantiateWithFlags, (node **ready, node *graph), *ready = graph)
API(cuGraphLaunch, (node *ready), return ready->function ? launch(ready->function, 0, ready->parameters) : 0)
// clang-format on
// NOLINTEND(misc-unused-parameters,clang-diagnostic-unused-parameter)
