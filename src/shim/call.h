// One driver call in flight, and the table of the functions that are wrapped.
#ifndef CW_SHIM_CALL_H
#define CW_SHIM_CALL_H

#include "wire/record.h"

#include <stdbool.h>
#include <stddef.h>

// The x86-64 and AArch64 Linux ABIs pass integers and pointers alike and let the caller pop the stack, so
// one signature forwards them all. The longest is cuIpcOpenEventHandle on x86-64: six registers, then a
// 64-byte structure on the stack.
enum { CW_SHIM_WORDS = 14 };
typedef uintptr_t cw_word;
#define CW_SHIM_PARAMETERS                                                                                   \
    cw_word a0, cw_word a1, cw_word a2, cw_word a3, cw_word a4, cw_word a5, cw_word a6, cw_word a7,          \
        cw_word a8, cw_word a9, cw_word a10, cw_word a11, cw_word a12, cw_word a13
#define CW_SHIM_ARGUMENTS a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13
typedef int (*cw_shim_function)(CW_SHIM_PARAMETERS);

// `run --as-built` preloads a second build of the shim, so that no other run has the runtime's symbols
// wrapped.
#ifdef CW_AS_BUILT
enum { CW_SHIM_AS_BUILT = 1 };
#else
enum { CW_SHIM_AS_BUILT = 0 };
#endif

typedef struct {
    const char *symbol;
    int since;
    enum cw_call_role role;
    const char *arguments;
} cw_shim_api;

enum {
#define CALL(symbol, ...) CW_API_##symbol,
#define WITH_RUNTIME_CALLS
#include "shim/calls.def"
    CW_API_ALL,
    CW_API_COUNT = CW_API_loadModule // of the driver's symbols
};
extern const cw_shim_api cw_shim_apis[CW_API_ALL];

// Both return NULL for a function that is not wrapped.
const cw_shim_api *cw_shim_api_by_symbol(const char *symbol);
const cw_shim_api *cw_shim_api_by_request(const char *name, int version);
// The length of the symbol without its _vN, _ptsz or _ptds.
size_t cw_shim_api_name_length(const cw_shim_api *api);

// Where a call was made. The stack and the Python line are in the pool, and 0 where they were not taken.
typedef struct {
    uint64_t time;
    uint32_t thread, stack, python;
    uint32_t api;
} cw_shim_site;

typedef struct {
    cw_word value;
    enum cw_handle_kind kind;
    enum cw_handle_state state; // before the call
    struct cw_shim_handle *known;
} cw_shim_operand;

typedef struct {
    const cw_shim_api *api;
    cw_shim_function real;
    const cw_word *words;
    int operand_count;
    cw_shim_operand operands[2];
    cw_shim_site site;            // time is 0 until it is taken
    cw_record_incident *incident; // written ahead of the call
    cw_translation_doubt doubt;   // about its failure
    char reason[sizeof((cw_record_incident *)0)->reason];
} cw_shim_call;

// The argument with this letter of calls.def; 0 if the function has none.
cw_word cw_shim_argument(const cw_shim_call *call, char letter);

// The kind of handle that the call stores through its first argument.
static inline enum cw_handle_kind cw_shim_made_kind(const cw_shim_call *call)
{
    return (enum cw_handle_kind)(call->api->arguments[0] - 'A' + 'a');
}

static inline void *cw_shim_pointer(cw_word word)
{
    return (void *)word; // NOLINT(performance-no-int-to-ptr): arguments travel as words
}

static inline int cw_shim_invoke(cw_shim_function real, const cw_word *w)
{
    return real(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13]);
}

// Kept small: initial-exec storage is the fastest, and comes out of a reserve that all libraries share.
typedef struct {
    cw_shim_call *call;   // the innermost call in flight
    const void *caller;   // where the latest call returns to
    cw_word last_kernel;  // of the latest launch
    uint64_t failure_key; // of a failure that no launch has followed yet
    uint32_t id;
    bool has_incident; // since a runtime function was entered
} cw_shim_thread;
extern _Thread_local cw_shim_thread cw_shim_self __attribute__((tls_model("initial-exec")));

// While there is one, neither stacks nor libraries are listed: the child would inherit the loader's lock.
extern _Atomic unsigned cw_shim_forks_under_way;

#endif
