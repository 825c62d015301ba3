// The kernels of a translated module that were loaded as stubs, and the way to the real ones.
#ifndef CW_SHIM_DEFERRED_H
#define CW_SHIM_DEFERRED_H

#include "shim/call.h"
#include "shim/repair_client.h"

typedef struct cw_shim_deferred cw_shim_deferred;
typedef struct cw_shim_stub cw_shim_stub;

// From the question about a load and its answer. The image is copied unless it `lasts`. NULL without memory.
cw_shim_deferred *cw_shim_deferred_make(const cw_shim_question *question, const cw_shim_answer *answer,
                                        bool lasts);
// NULL if that kernel is no stub.
cw_shim_stub *cw_shim_deferred_find(cw_shim_deferred *deferred, const char *name);

typedef struct {
    const char *name;
    bool is_library; // the real kernel is a CUkernel; else a CUfunction of the current context
    bool launches;
} cw_shim_stub_use;

// Gives the real kernel, which may mean waiting for a compiler. Gives 0 without an error for a kernel that
// has no body and is not launched. Threads may call it at the same time, without the shim's lock.
int cw_shim_deferred_load(cw_shim_deferred *deferred, cw_shim_stub *stub, cw_shim_stub_use use,
                          cw_word *real);
// Unloads the real kernels. Not for those that went with their context.
void cw_shim_deferred_unload(const cw_shim_deferred *deferred, bool is_library);
// Calls no driver function. Takes NULL.
void cw_shim_deferred_free(cw_shim_deferred *deferred);

#endif
