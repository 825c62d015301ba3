// cuwhy's end of wire/repair.h. Linux only.
#ifndef CW_FIX_CHANNEL_H
#define CW_FIX_CHANNEL_H

#include "base/source.h"
#include "base/str.h"
#include "wire/repair.h"

typedef struct {
    int connection;
    cw_repair_request request;
    CW_VEC(cw_source) parts; // each read fetches bytes from the program
    const char *owner;       // may be NULL, like the next two
    const char *caller, *kernel;
    const char *driver;
    cw_strings variables, objects;
} cw_channel;

// A socket that the shim can reach by the name. Returns -1 on failure.
int cw_channel_listen(cw_arena *arena, const char **name, cw_error *error);
// Reads the request. False if it is malformed, or comes from another user.
bool cw_channel_open(cw_arena *arena, int connection, cw_channel *channel);
void cw_channel_leave(const cw_channel *channel, enum cw_repair_verb how);
// For cw_repair_setting. The program works it out, if the part is a channel's.
const char *cw_channel_digest(cw_arena *arena, const cw_source *part, uint64_t offset, uint64_t size);
// The answer to CW_ASK_CAPABILITY.
void cw_channel_report(const cw_channel *channel, int sm);
// Returns what the driver made of the replacement, or -1 if the program is gone. The program then waits until
// the connection is closed.
int cw_channel_replace(const cw_channel *channel, cw_slice replacement, cw_slice stubs, int built_for);

#endif
