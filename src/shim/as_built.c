// A shared runtime keeps what the driver told it and serves NVIDIA's libraries too, so its own functions are
// wrapped. A static one is part of its file, and asks the driver from there.
#include "shim/as_built.h"

#include "shim/driver.h"
#include "shim/repair_client.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// What has been found out about a place or a file. Entries are never removed.
typedef struct note {
    struct note *next;
    const void *subject, *topic;
    cw_word value;
} note;
static note *_Atomic notes;

static const note *recall(const void *subject, const void *topic)
{
    const note *each = notes;
    while (each && (each->subject != subject || each->topic != topic))
        each = each->next;
    return each;
}

static cw_word remember(const void *subject, const void *topic, cw_word value)
{
    note *added = malloc(sizeof *added);
    if (added)
        *added = (note){notes, subject, topic, value};
    while (added && !atomic_compare_exchange_weak(&notes, &added->next, added))
        continue;
    return value; // NOLINT(clang-analyzer-unix.Malloc): the list holds it
}

// The file is kept loaded, so that no other takes its addresses.
static const char *file_of(const void *caller)
{
    const note *known = recall(caller, NULL);
    if (known)
        return cw_shim_pointer(known->value);
    const char *file = cw_shim_owner_of(caller);
    if (file && *file && !dlopen(file, RTLD_LAZY | RTLD_NOLOAD))
        (void)dlerror();
    return cw_shim_pointer(remember(caller, NULL, (cw_word)file));
}

// 0 for the truth.
static int capability_for(const void *caller, int device)
{
    static const char topics[CW_RECORD_DEVICES];
    const char *file = file_of(caller);
    if (!file || device < 0 || device >= CW_RECORD_DEVICES)
        return 0;
    const note *known = recall(file, &topics[device]);
    if (known)
        return (int)known->value;
    cw_shim_question question = {.owner = file};
    if (!cw_shim_describe_machine(&question.request))
        return 0;
    question.request.question = CW_ASK_CAPABILITY;
    question.request.devices[0] = question.request.devices[device];
    return (int)remember(file, &topics[device], (cw_word)cw_shim_repair_ask(&question).built_for);
}

// Either may be NULL.
static void amend(int *major, int *minor, int device, const void *caller)
{
    int sm = major || minor ? capability_for(caller, device) : 0;
    if (sm && major)
        *major = sm / 10;
    if (sm && minor)
        *minor = sm % 10;
}

static int get_attribute(cw_shim_function real, const cw_word *words, const void *caller)
{
    int error = cw_shim_invoke(real, words), attribute = (int)words[1], *value = cw_shim_pointer(words[0]);
    if (!error)
        amend(attribute == CW_CU_CC_MAJOR ? value : NULL, attribute == CW_CU_CC_MINOR ? value : NULL,
              (int)words[2], caller);
    return error;
}

int cw_shim_ask_capability(const cw_shim_api *api, cw_shim_function real, const cw_word *words,
                           const void *caller)
{
    if (strcmp(api->symbol, "cuDeviceGetAttribute") == 0)
        return get_attribute(real, words, caller);
    int error = cw_shim_invoke(real, words);
    if (!error)
        amend(cw_shim_pointer(words[0]), cw_shim_pointer(words[1]), (int)words[2], caller);
    return error;
}

#ifdef CW_AS_BUILT
static int find_runtime(struct dl_phdr_info *object, size_t size, void *found)
{
    (void)size;
    *(const char **)found = strstr(object->dlpi_name, "libcudart") ? object->dlpi_name : NULL;
    return *(const char **)found != NULL;
}

static void *symbol_of(const char *file, const char *symbol)
{
    void *library = file && *file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = library ? cw_shim_libc_dlsym()(library, symbol) : NULL;
    return cw_shim_contains((cw_word)found) ? NULL : found;
}

static int no_runtime(void)
{
    return CW_CU_STUB_LIBRARY;
}

// A process may hold several runtimes, whose structures differ, so the caller's own comes first. A tail call
// hides the caller.
static cw_shim_function runtime_function(const void *caller, const char *symbol)
{
    const char *file = file_of(caller), *runtime = NULL;
    const note *known = recall(file, symbol);
    if (known)
        return (cw_shim_function)cw_shim_pointer(known->value);
    void *found = symbol_of(file, symbol);
    if (!found)
        found = cw_shim_libc_dlsym()(RTLD_NEXT, symbol);
    if (!found && dl_iterate_phdr(find_runtime, &runtime))
        found = symbol_of(runtime, symbol);
    (void)dlerror();
    return (cw_shim_function)(found ? cw_shim_pointer(remember(file, symbol, (cw_word)found))
                                    : (void *)no_runtime);
}

// cudaDeviceProp has `major` and `minor` at byte 360 from runtime 10.0 to 13, and at 328 before.
static int get_properties(cw_shim_function real, const cw_word *words, const void *caller)
{
    static const size_t places[] = {360, 328};
    int error = cw_shim_invoke(real, words), device = (int)words[1];
    cw_repair_request machine;
    if (error || !cw_shim_describe_machine(&machine) || (uint32_t)device >= machine.device_count)
        return error;
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        int *pair = cw_shim_pointer(words[0] + places[i]);
        if (pair[0] == machine.devices[device].major && pair[1] == machine.devices[device].minor) {
            amend(pair, pair + 1, device, caller);
            break;
        }
    }
    return 0;
}

#define WRAP(symbol, handler)                                                                                \
    __attribute__((visibility("default"))) int symbol(cw_word a0, cw_word a1, cw_word a2);                   \
    int symbol(cw_word a0, cw_word a1, cw_word a2)                                                           \
    {                                                                                                        \
        const void *caller = __builtin_return_address(0);                                                    \
        return handler(runtime_function(caller, #symbol), (const cw_word[CW_SHIM_WORDS]){a0, a1, a2},        \
                       caller);                                                                              \
    }
WRAP(cudaDeviceGetAttribute, get_attribute)
WRAP(cudaGetDeviceProperties, get_properties)
WRAP(cudaGetDeviceProperties_v2, get_properties)
#endif
