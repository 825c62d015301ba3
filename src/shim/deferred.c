#include "shim/deferred.h"

#include "shim/driver.h"
#include "wire/digest.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { CAPTURE_MODE_RELAXED = 2 };

struct cw_shim_stub {
    cw_digest name;
    _Atomic cw_word real;
    atomic_bool is_hollow, is_refused;
};

// A module or library with one real kernel.
typedef struct piece {
    struct piece *next;
    cw_word handle;
    char *image; // the driver may read a library's until it is unloaded
} piece;

struct cw_shim_deferred {
    cw_repair_request request;
    cw_shim_part image;
    char *copy, *owner;
    piece *_Atomic pieces;
    size_t count;
    cw_shim_stub stubs[];
};

cw_shim_deferred *cw_shim_deferred_make(const cw_shim_question *question, const cw_shim_answer *answer,
                                        bool lasts)
{
    const char *end = answer->stubs + answer->stubs_size;
    size_t count = 0;
    for (const char *name = answer->stubs; name < end; name += strlen(name) + 1)
        count++;
    cw_shim_deferred *deferred = calloc(1, sizeof *deferred + count * sizeof *deferred->stubs);
    if (!deferred)
        return NULL;
    for (const char *name = answer->stubs; name < end; name += strlen(name) + 1)
        deferred->stubs[deferred->count++].name = cw_digest_of(name, strlen(name));
    deferred->request = question->request;
    deferred->request.question = CW_ASK_KERNEL;
    deferred->request.part_count = 1;
    deferred->owner = question->owner ? strdup(question->owner) : NULL;
    deferred->image = question->parts[0];
    if (lasts)
        return deferred;
    deferred->copy = malloc(deferred->image.size);
    if (!deferred->copy) {
        cw_shim_deferred_free(deferred);
        return NULL;
    }
    deferred->image.start = memcpy(deferred->copy, deferred->image.start, deferred->image.size);
    return deferred;
}

cw_shim_stub *cw_shim_deferred_find(cw_shim_deferred *deferred, const char *name)
{
    cw_digest wanted = cw_digest_of(name, strlen(name));
    for (size_t i = 0; i < deferred->count; i++)
        if (memcmp(&deferred->stubs[i].name, &wanted, sizeof wanted) == 0)
            return &deferred->stubs[i];
    return NULL;
}

// Takes over the image.
static int load_piece(cw_shim_deferred *deferred, char *image, cw_shim_stub_use use, cw_word *real)
{
    piece *added = calloc(1, sizeof *added);
    int error = !added           ? CW_CU_OUT_OF_MEMORY
                : use.is_library ? CW_SHIM_ASK(cuLibraryLoadData, (cw_word)&added->handle, (cw_word)image)
                                 : CW_SHIM_ASK(cuModuleLoadData, (cw_word)&added->handle, (cw_word)image);
    if (error) {
        free(added);
        free(image);
        return error;
    }
    added->image = image;
    added->next = deferred->pieces;
    while (!atomic_compare_exchange_weak(&deferred->pieces, &added->next, added))
        continue;
    return use.is_library ? CW_SHIM_ASK(cuLibraryGetKernel, (cw_word)real, added->handle, (cw_word)use.name)
                          : CW_SHIM_ASK(cuModuleGetFunction, (cw_word)real, added->handle, (cw_word)use.name);
}

// Of threads that race here, each loads a copy and all use the first. The others stay until the module goes,
// since unloading would wait for the GPU.
static int fetch(cw_shim_deferred *deferred, cw_shim_stub *stub, cw_shim_stub_use use)
{
    cw_shim_question question = {deferred->request, &deferred->image, deferred->owner, .kernel = use.name};
    question.request.launches = use.launches;
    cw_shim_answer answer = cw_shim_repair_ask(&question);
    if (answer.verb == CW_ORDER_LEAVE_HOLLOW) {
        stub->is_hollow = true;
        return 0;
    }
    if (!answer.replacement) {
        stub->is_refused = answer.verb == CW_ORDER_LEAVE_ALIKE; // and not an exchange that broke off
        return CW_CU_NOT_FOUND;
    }
    // A stream capture in another thread, or in this one, must not forbid the load.
    int mode = CAPTURE_MODE_RELAXED;
    bool relaxed = CW_SHIM_ASK(cuThreadExchangeStreamCaptureMode, (cw_word)&mode) == 0;
    cw_word real = 0;
    int error = load_piece(deferred, answer.replacement, use, &real);
    if (relaxed)
        CW_SHIM_ASK(cuThreadExchangeStreamCaptureMode, (cw_word)&mode);
    if (!error)
        atomic_compare_exchange_strong(&stub->real, &(cw_word){0}, real);
    cw_shim_repair_confirm(&answer, error);
    return error;
}

int cw_shim_deferred_load(cw_shim_deferred *deferred, cw_shim_stub *stub, cw_shim_stub_use use, cw_word *real)
{
    int error = 0;
    if (!stub->real && (use.launches || !stub->is_hollow))
        error = stub->is_refused ? CW_CU_NOT_FOUND : fetch(deferred, stub, use);
    *real = stub->real;
    return error;
}

void cw_shim_deferred_unload(const cw_shim_deferred *deferred, bool is_library)
{
    for (const piece *each = deferred->pieces; each; each = each->next)
        is_library ? CW_SHIM_ASK(cuLibraryUnload, each->handle) : CW_SHIM_ASK(cuModuleUnload, each->handle);
}

void cw_shim_deferred_free(cw_shim_deferred *deferred)
{
    if (!deferred)
        return;
    for (piece *each = deferred->pieces, *next; each; each = next) {
        next = each->next;
        free(each->image);
        free(each);
    }
    free(deferred->copy);
    free(deferred->owner);
    free(deferred);
}
