// The ways into the shim: dlsym, the exported driver symbols, and the wrappers handed out in their place.
//
// The shim never chooses a libcuda. The program loads its own by the usual rules, and each function that it
// gets from there is swapped for a wrapper bound to that very function.
#include "shim/as_built.h"
#include "shim/driver.h"
#include "shim/journal.h"
#include "shim/old_runtime.h"
#include "shim/watch.h"

#include <dlfcn.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

// Each distinct driver function takes one wrapper; a driver has at most CW_API_COUNT of ours.
enum { WRAPPER_COUNT = 0400 };
_Static_assert((int)WRAPPER_COUNT >= (int)CW_API_COUNT, "add wrappers");

// Each field is set once, before its wrapper is handed out.
static struct {
    void *real;
    const cw_shim_api *api;
} bindings[WRAPPER_COUNT];

static int enter(const cw_shim_api *api, cw_shim_function real, const cw_word *words, const void *caller);

// clang-format off
#define EIGHT(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define SIXTY_FOUR(each, n) EIGHT(each, n##0) EIGHT(each, n##1) EIGHT(each, n##2) EIGHT(each, n##3) \
                            EIGHT(each, n##4) EIGHT(each, n##5) EIGHT(each, n##6) EIGHT(each, n##7)
#define EACH_WRAPPER(each) SIXTY_FOUR(each, 00) SIXTY_FOUR(each, 01) SIXTY_FOUR(each, 02) SIXTY_FOUR(each, 03)
// clang-format on

#define DEFINE_WRAPPER(n)                                                                                    \
    static int wrapper_##n(CW_SHIM_PARAMETERS)                                                               \
    {                                                                                                        \
        const cw_word words[] = {CW_SHIM_ARGUMENTS};                                                         \
        return enter(bindings[n].api, (cw_shim_function)bindings[n].real, words,                             \
                     __builtin_return_address(0));                                                           \
    }
EACH_WRAPPER(DEFINE_WRAPPER)

#define NAME_WRAPPER(n) wrapper_##n,
static const cw_shim_function wrappers[WRAPPER_COUNT] = {EACH_WRAPPER(NAME_WRAPPER)};

// A function that watches calls to `real`; `real` itself if no wrapper is left.
static void *wrap(const cw_shim_api *api, void *real)
{
    if (cw_shim_contains((cw_word)real))
        return real;
    for (size_t i = 0; i < WRAPPER_COUNT; i++) {
        void *bound = __sync_val_compare_and_swap(&bindings[i].real, NULL, real);
        if (bound && bound != real)
            continue;
        // Two threads may get here for one function; whichever row is stored first describes it.
        __sync_bool_compare_and_swap(&bindings[i].api, NULL, api);
        return (void *)wrappers[i];
    }
    return real;
}

static int get_proc_address(cw_shim_function real, const cw_word *words)
{
    int error = cw_shim_invoke(real, words);
    void **function = cw_shim_pointer(words[1]);
    if (error || !*function)
        return error;
    const cw_shim_api *api = cw_shim_api_by_request(cw_shim_pointer(words[0]), (int)words[2]);
    if (api)
        *function = wrap(api, *function);
    return 0;
}

static int enter(const cw_shim_api *api, cw_shim_function real, const cw_word *words, const void *caller)
{
    cw_shim_self.caller = caller;
    if (api->role == CW_CALL_CAPABILITY)
        return cw_shim_ask_capability(api, real, words, caller);
    if (api->role == CW_CALL_PROC_ADDRESS)
        return get_proc_address(real, words);
    if (api->role != CW_CALL_EXPORT_TABLE)
        return cw_shim_watch(api, real, words);
    int error = cw_shim_invoke(real, words);
    if (!error)
        cw_shim_old_runtime_watch(*(cw_word **)cw_shim_pointer(words[0]), cw_shim_pointer(words[1]));
    return error;
}

// The definition that `caller` would have been bound to without the shim: the next global one, else one
// among the caller's own dependencies. The caller's library stays pinned, and with it that definition.
static void *displaced_definition(const char *symbol, const void *caller)
{
    cw_shim_dlsym_function lookup = cw_shim_libc_dlsym();
    void *found = lookup(RTLD_NEXT, symbol);
    Dl_info info;
    if (!found && dladdr(caller, &info) && info.dli_fname) {
        void *library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        found = library ? lookup(library, symbol) : NULL;
    }
    if (found && cw_shim_contains((cw_word)found))
        found = NULL;
    return found;
}

static int call_export(size_t index, const cw_word *words, const void *caller)
{
    static void *_Atomic targets[CW_API_COUNT];
    const cw_shim_api *api = &cw_shim_apis[index];
    void *real = targets[index];
    if (!real) {
        real = displaced_definition(api->symbol, caller);
        if (!real) // a tail call hides the library that is linked to libcuda
            real = cw_shim_driver_symbol(api->symbol);
        (void)dlerror();
        if (!real) // only a weak reference gets here
            return CW_CU_STUB_LIBRARY;
        targets[index] = real;
    }
    return enter(api, (cw_shim_function)real, words, caller);
}

#define CALL(symbol, ...)                                                                                    \
    EXPORTED int symbol(CW_SHIM_PARAMETERS);                                                                 \
    int symbol(CW_SHIM_PARAMETERS)                                                                           \
    {                                                                                                        \
        const cw_word words[] = {CW_SHIM_ARGUMENTS};                                                         \
        return call_export(CW_API_##symbol, words, __builtin_return_address(0));                             \
    }
#include "shim/calls.def"

// Another preloaded library may wrap dlsym too, and must keep seeing the program's lookups.
static cw_shim_dlsym_function next_dlsym(void)
{
    static _Atomic cw_shim_dlsym_function next;
    if (!next)
        next = (cw_shim_dlsym_function)cw_shim_libc_dlsym()(RTLD_NEXT, "dlsym");
    return next;
}

// Whether the shim answers this lookup itself.
__attribute__((noinline)) static bool intercepts(const void *handle, const char *symbol)
{
    cw_shim_journal_notice_libraries();
    return handle != RTLD_NEXT && symbol[0] == 'c' && symbol[1] == 'u' && cw_shim_api_by_symbol(symbol);
}

__attribute__((noinline)) static void *intercept(void *handle, const char *symbol, const void *caller)
{
    const cw_shim_api *api = cw_shim_api_by_symbol(symbol);
    // Runtimes 11.3 to 11.8 ask for the first, older ones for the second.
    if (api == &cw_shim_apis[CW_API_cuGetProcAddress] || api == &cw_shim_apis[CW_API_cuModuleLoadFatBinary])
        cw_shim_journal_note_runtime(CW_RUNTIME_OLD);

    void *found = next_dlsym()(handle, symbol);
    if (found && cw_shim_contains((cw_word)found)) {
        // Our own export must not make the program believe in a driver that is not there.
        found = handle == RTLD_DEFAULT ? displaced_definition(symbol, caller) : NULL;
        if (!found) // a failure here sets dlerror as the program expects
            found = cw_shim_libc_dlsym()(RTLD_NEXT, symbol);
    }
    return found ? wrap(api, found) : NULL;
}

// glibc resolves RTLD_NEXT and RTLD_DEFAULT relative to the return address, so the last line must be a
// tail call. shim.cmake fixes the compiler options for that, and a test checks it.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORTED void *dlsym(void *restrict handle, const char *restrict symbol)
{
    if (intercepts(handle, symbol))
        return intercept(handle, symbol, __builtin_return_address(0));
    return next_dlsym()(handle, symbol);
}
