// The shim's end of wire/repair.h. Nothing here may be called with the shim's lock held.
#ifndef CW_SHIM_REPAIR_CLIENT_H
#define CW_SHIM_REPAIR_CLIENT_H

#include <stdbool.h>
#include <stddef.h>

#include "wire/repair.h"

typedef struct {
    const char *start;
    uint64_t size;
} cw_shim_part;

typedef struct {
    cw_repair_request request;
    const cw_shim_part *parts;
    const char *owner, *caller, *kernel; // may be NULL; see cw_repair_tag
} cw_shim_question;

typedef struct {
    enum cw_repair_verb verb; // CW_ORDER_LEAVE also if the exchange broke off
    char *replacement;        // from malloc, with a NUL behind it; NULL unless the verb says so
    size_t size;
    int connection;
    int built_for;     // see cw_repair_order
    const char *stubs; // in the same block as the replacement
    size_t stubs_size;
} cw_shim_answer;

// Whether this process runs under `cuwhy run --fix`.
bool cw_shim_repair_is_on(void);
// Starts a request. False before cuInit.
bool cw_shim_describe_machine(cw_repair_request *request);
// Narrows it to the GPUs that a library or a module would be loaded for.
void cw_shim_describe_use(cw_repair_request *request, bool is_library);
// Waits for as long as compiling takes.
cw_shim_answer cw_shim_repair_ask(const cw_shim_question *question);
// Must follow each answer with a replacement, which stays the caller's.
void cw_shim_repair_confirm(const cw_shim_answer *answer, int32_t result);

#endif
