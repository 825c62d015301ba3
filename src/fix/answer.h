// Answers the shim's questions about code. Linux only.
#ifndef CW_FIX_ANSWER_H
#define CW_FIX_ANSWER_H

#include "fix/wait.h"
#include "repair/cache.h"
#include "repair/outcome.h"

typedef struct {
    cw_arena *arena;
    const cw_channel *channel;
    cw_cache cache;
    cw_board *board;
    // Each outcome is told before the program goes on.
    void (*tell)(cw_arena *arena, const cw_repair_outcome *outcome);
    bool has_compiled; // so the process may hold threads and the driver
} cw_repair_desk;

// These may load the driver, so they belong in a process of their own that has the program's variables.
void cw_answer_load(cw_repair_desk *desk);
void cw_answer_kernel(cw_repair_desk *desk);
void cw_answer_link(const cw_repair_desk *desk);
void cw_answer_capability(const cw_repair_desk *desk);

#endif
