// Under `cuwhy run --fix`, asks `cuwhy repair` what to load. The shim judges nothing itself: it only
// remembers which sets of targets need no repair, so that a process asks once for each and not for every
// module.
#include "shim/repair_hook.h"

#include "shim/driver.h"
#include "shim/first_use.h"
#include "shim/frames.h"
#include "shim/image.h"
#include "shim/pool.h"
#include "shim/repair_client.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONTAINER_MAGIC "\x50\xed\x55\xba"
enum { CONTAINER_HEADER = 16, ENTRY_HEADER = 64, LONGEST_PREAMBLE = 16384, SHAPES = 1024 };
enum { JIT_INPUT_PTX = 1 };

typedef struct {
    const cw_shim_call *call;
    const void *image; // as the program gave it; NULL when it named a file
    const char *path;  // that file
    bool is_wrapped;   // the driver takes only a wrapper, and may read it later
    bool is_library; // loads for every device, and succeeds even if nothing fits; else the current context's
} image_load;

// Makes the program's call, with `replacement` in place of its image, or unchanged if that is NULL.
static int call_load(const image_load *load, const void *replacement)
{
    const cw_shim_call *call = load->call;
    if (!replacement)
        return cw_shim_invoke(call->real, call->words);
    // The variants that take an image have the same other arguments as those that take a path.
    cw_word words[CW_SHIM_WORDS];
    memcpy(words, call->words, sizeof words);
    words[1] = (cw_word)replacement;
    cw_shim_function real = call->real;
    if (load->path || call->api == &cw_shim_apis[CW_API_cuModuleLoadFatBinary])
        real = (cw_shim_function)cw_shim_driver_symbol(load->is_library ? "cuLibraryLoadData"
                                                                        : "cuModuleLoadData");
    return real ? cw_shim_invoke(real, words) : CW_CU_NOT_FOUND;
}

static int forward_load(const image_load *load, const void *replacement)
{
    int result = call_load(load, replacement);
    if (!result)
        cw_shim_frame_add(load->call, 0, NULL);
    return result;
}

static uint64_t field(const char *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return value;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return cw_shim_hash((uint64_t[]){hash, value}, 2 * sizeof value);
}

static bool is_container(const char *start, uint64_t limit)
{
    return limit >= CONTAINER_HEADER && strncmp(start, CONTAINER_MAGIC, 4) == 0;
}

static bool is_cubin(const char *start, uint64_t limit)
{
    return limit >= sizeof(Elf64_Ehdr) && strncmp(start, ELFMAG, SELFMAG) == 0;
}

static cw_shim_part measure(const char *start, uint64_t limit)
{
    if (is_container(start, limit)) {
        uint64_t entries = field(start + 8, 8);
        return (cw_shim_part){start, entries <= limit - CONTAINER_HEADER ? CONTAINER_HEADER + entries : 0};
    }
    uint64_t size = is_cubin(start, limit) ? cw_shim_cubin_size(start) : strnlen(start, limit);
    return (cw_shim_part){start, size <= limit ? size : 0};
}

// Adds all that the driver's choice depends on: each entry's kind, version, SM and flags, a cubin's ABI and
// flags, or PTX's preamble.
static uint64_t add_shape(uint64_t shape, cw_shim_part part)
{
    if (is_cubin(part.start, part.size))
        return mix(mix(shape, field(part.start + EI_CLASS, 8)),
                   field(part.start + offsetof(Elf64_Ehdr, e_flags), 4));
    if (!is_container(part.start, part.size)) {
        size_t size = part.size < LONGEST_PREAMBLE ? part.size : LONGEST_PREAMBLE;
        const char *end = memmem(part.start, size, "\n.address_size", 14);
        return mix(shape, cw_shim_hash(part.start, end ? (size_t)(end - part.start) : size));
    }
    for (uint64_t at = CONTAINER_HEADER; part.size - at >= ENTRY_HEADER;) {
        const char *entry = part.start + at;
        uint64_t header = field(entry + 4, 4), payload = field(entry + 8, 8);
        shape = mix(mix(mix(shape, field(entry, 2)), field(entry + 24, 8)), field(entry + 40, 8));
        if (header < ENTRY_HEADER || header > part.size - at || payload > part.size - at - header)
            return mix(shape, part.size);
        at += header + payload;
    }
    return mix(shape, 0);
}

// Whether the shape is known to need no repair. With `learn`, it is from now on.
static bool is_left_alone(uint64_t shape, bool learn)
{
    static uint64_t known[SHAPES];
    shape |= UINT64_C(1) << 63;
    for (size_t i = 0; i < SHAPES; i++) {
        uint64_t seen = __sync_val_compare_and_swap(&known[(shape + i) % SHAPES], 0, learn ? shape : 0);
        if (!seen)
            return learn;
        if (seen == shape)
            return true;
    }
    return false;
}

// The driver may read an image until it is unloaded. Each distinct one is kept once, for good. NULL if there
// is no memory.
static const cw_shim_wrapper *keep(const cw_shim_answer *answer)
{
    static struct kept {
        struct kept *next;
        cw_shim_wrapper wrapper;
        size_t size;
    } * list;
    struct kept *head = __atomic_load_n(&list, __ATOMIC_ACQUIRE);
    for (const struct kept *each = head; each; each = each->next) {
        if (each->size == answer->size &&
            memcmp(each->wrapper.container, answer->replacement, each->size) == 0) {
            free(answer->replacement);
            return &each->wrapper;
        }
    }
    struct kept *added = malloc(sizeof *added);
    if (!added)
        return NULL;
    *added =
        (struct kept){head, {CW_WRAPPER_MAGIC, CW_PLAIN_WRAPPER, answer->replacement, NULL}, answer->size};
    while (!__sync_bool_compare_and_swap(&list, added->next, added))
        added->next = __atomic_load_n(&list, __ATOMIC_ACQUIRE);
    return &added->wrapper; // NOLINT(clang-analyzer-unix.Malloc): the list holds it
}

// Takes over the answer's bytes.
static int load_replacement(const image_load *load, const cw_shim_answer *answer)
{
    if (!load->is_library && !load->is_wrapped) {
        int result = forward_load(load, answer->replacement);
        free(answer->replacement);
        return result;
    }
    const cw_shim_wrapper *kept = keep(answer);
    return kept ? forward_load(load, load->is_wrapped ? kept : kept->container) : CW_CU_OUT_OF_MEMORY;
}

// A runtime's image lasts as long as its module. Any other may be freed once it is loaded.
static int load_translation(const image_load *load, const cw_shim_question *question,
                            const cw_shim_answer *answer)
{
    bool lasts = question->owner && load->image && load->image != question->parts->start;
    cw_shim_deferred *deferred = answer->stubs_size ? cw_shim_deferred_make(question, answer, lasts) : NULL;
    if (answer->stubs_size && !deferred) {
        free(answer->replacement);
        return CW_CU_OUT_OF_MEMORY;
    }
    int result = load_replacement(load, answer);
    if (!result && !cw_shim_frame_add(load->call, answer->built_for, deferred))
        result = CW_CU_OUT_OF_MEMORY;
    if (result)
        cw_shim_deferred_free(deferred);
    return result;
}

static int load_parts(const image_load *load, const cw_shim_part *parts, uint32_t count)
{
    cw_shim_question question = {.parts = parts};
    cw_repair_request *request = &question.request;
    if (!parts[0].size || !cw_shim_describe_machine(request))
        return forward_load(load, NULL);
    cw_shim_describe_use(request, load->is_library);
    request->question = CW_ASK_LOAD;
    request->old_runtime = load->is_wrapped;
    request->part_count = count;
    uint64_t shape = mix(request->devices_in_use, request->devices[0].major * 10 + request->devices[0].minor);
    for (uint32_t i = 0; i < count; i++)
        shape = add_shape(shape, parts[i]);
    if (is_left_alone(shape, false))
        return forward_load(load, NULL);
    const char *owner = question.owner = load->path ? load->path : cw_shim_owner_of(parts[0].start);
    uint64_t kin = mix(shape, owner ? cw_shim_hash(owner, strlen(owner)) : 0);
    if (is_left_alone(kin, false))
        return forward_load(load, NULL);

    question.caller = owner ? NULL : cw_shim_owner_of(cw_shim_self.caller);
    cw_shim_answer answer = cw_shim_repair_ask(&question);
    is_left_alone(kin, answer.verb == CW_ORDER_LEAVE_KIN);
    is_left_alone(shape, answer.verb == CW_ORDER_LEAVE_ALIKE);
    if (!answer.replacement)
        return forward_load(load, NULL);
    int result =
        answer.built_for ? load_translation(load, &question, &answer) : load_replacement(load, &answer);
    cw_shim_repair_confirm(&answer, result);
    return result ? forward_load(load, NULL) : 0;
}

static int load_file(const image_load *load)
{
    struct stat info;
    bool regular = stat(load->path, &info) == 0 && S_ISREG(info.st_mode);
    int file = regular ? open(load->path, O_RDONLY | O_CLOEXEC) : -1;
    char *bytes = file < 0 ? MAP_FAILED : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (file >= 0)
        close(file);
    if (bytes == MAP_FAILED)
        return forward_load(load, NULL);
    cw_shim_part part = measure(bytes, (uint64_t)info.st_size);
    int result = load_parts(load, &part, 1);
    munmap(bytes, (size_t)info.st_size);
    return result;
}

static int load_image(const image_load *load)
{
    const char *image = cw_shim_image_unwrap(load->image);
    const cw_shim_wrapper *outer = image != load->image ? load->image : NULL;
    const char *const *inputs = outer && outer->version == CW_LINKED_WRAPPER ? outer->link_inputs : NULL;
    uint32_t count = 1;
    while (inputs && count <= CW_REPAIR_MOST_PARTS && inputs[count - 1])
        count++;
    cw_shim_part *parts = image && count <= CW_REPAIR_MOST_PARTS ? malloc(count * sizeof *parts) : NULL;
    if (!parts)
        return forward_load(load, NULL);
    for (uint32_t i = 0; i < count; i++)
        parts[i] = measure(i ? inputs[i - 1] : image, PTRDIFF_MAX);
    int result = load_parts(load, parts, count);
    free(parts);
    return result;
}

// Tries again with a lower PTX version, if that was all that stood in the way.
static int link_data(const cw_shim_call *call)
{
    enum { TYPE = 1, DATA = 2, SIZE = 3 };
    int result = cw_shim_invoke(call->real, call->words);
    cw_shim_question question = {0};
    if (result != CW_CU_UNSUPPORTED_PTX_VERSION || (int)call->words[TYPE] != JIT_INPUT_PTX ||
        !cw_shim_describe_machine(&question.request))
        return result;
    cw_shim_describe_use(&question.request, false);
    question.request.question = CW_ASK_LINK;
    question.request.part_count = 1;
    const char *text = cw_shim_pointer(call->words[DATA]);
    question.parts = &(cw_shim_part){text, strnlen(text, call->words[SIZE])};
    question.owner = cw_shim_owner_of(text);
    cw_shim_answer answer = cw_shim_repair_ask(&question);
    if (!answer.replacement)
        return result;
    cw_word words[CW_SHIM_WORDS];
    memcpy(words, call->words, sizeof words);
    words[DATA] = (cw_word)answer.replacement;
    words[SIZE] = answer.size + 1;
    int second = cw_shim_invoke(call->real, words);
    cw_shim_repair_confirm(&answer, second);
    free(answer.replacement);
    return second ? result : 0;
}

static void correct_variables(void)
{
    cw_shim_answer answer = cw_shim_repair_ask(&(cw_shim_question){.request.question = CW_ASK_START});
    if (!answer.replacement)
        return;
    for (char *next = answer.replacement; next < answer.replacement + answer.size;) {
        char *name = next, *equals = strchr(name, '=');
        next += strlen(name) + 1;
        if (equals) {
            *equals = '\0';
            setenv(name, equals + 1, 1);
        } else {
            unsetenv(name);
        }
    }
    cw_shim_repair_confirm(&answer, 0);
    free(answer.replacement);
}

int cw_shim_forward(cw_shim_call *call)
{
    static pthread_once_t variables_once = PTHREAD_ONCE_INIT;
    enum cw_call_role role = call->api->role;
    if (role != CW_CALL_INIT && role != CW_CALL_LINK && role != CW_CALL_LOAD)
        return cw_shim_follows_frames ? cw_shim_use_kernels(call) : cw_shim_invoke(call->real, call->words);
    bool repairs = cw_shim_repair_is_on();
    if (repairs && call->api == &cw_shim_apis[CW_API_cuInit]) // it reads the variables that choose the GPU
        pthread_once(&variables_once, correct_variables);
    if (repairs && call->api == &cw_shim_apis[CW_API_cuLinkAddData_v2])
        return link_data(call);
    if (role != CW_CALL_LOAD)
        return cw_shim_invoke(call->real, call->words);
    image_load load = {
        call, cw_shim_pointer(cw_shim_argument(call, 'i')), cw_shim_pointer(cw_shim_argument(call, 'p')),
        call->api == &cw_shim_apis[CW_API_loadModule], cw_shim_made_kind(call) == CW_HANDLE_LIBRARY};
    if (!repairs)
        return forward_load(&load, NULL);
    return load.path ? load_file(&load) : load_image(&load);
}
