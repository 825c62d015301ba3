// The modules and libraries whose kernels are followed: those that were translated, and under --kernels-used
// all. Unlike handles.h, this forgets nothing that is alive. Finding takes no lock.
#ifndef CW_SHIM_FRAMES_H
#define CW_SHIM_FRAMES_H

#include "shim/deferred.h"

#include <stdatomic.h>

// Frames and members are reused, and never freed.
typedef struct cw_shim_frame {
    _Atomic uint64_t serial; // 0 once it is unloaded
    cw_word handle;
    bool is_library;
    int built_for;              // 0 if it was not translated
    cw_shim_deferred *deferred; // NULL if it has no stubs
    struct cw_shim_frame *next_free;
} cw_shim_frame;

// A handle of a frame: its own, a library's module, or a kernel.
typedef struct cw_shim_member {
    cw_word handle;
    struct cw_shim_member *next;
    _Atomic uint64_t serial; // of the frame; 0 once the handle is dead
    cw_shim_frame *_Atomic frame;
    cw_word context; // 0 for a library and its CUkernels
    uint64_t time;
    char *name;         // of a kernel
    cw_shim_stub *stub; // NULL if the kernel is real
    cw_word stands_for; // the stub's handle, if this is the real kernel behind it
    // What to give the driver in its place, once that is known: for any call, and for a launch.
    _Atomic cw_word for_queries, for_launches;
    atomic_bool is_listed; // among the kernels used
} cw_shim_member;

// Set once there has been a frame.
extern atomic_bool cw_shim_follows_frames;

// NULL unless the handle is a live member.
cw_shim_member *cw_shim_member_find(cw_word handle);

// The next three take the shim's lock.
// Call after each successful load. Takes over `deferred`, unless it fails for lack of memory.
bool cw_shim_frame_add(const cw_shim_call *load, int built_for, cw_shim_deferred *deferred);
// Enters a handle that was got from a member. `name` is copied, and NULL for a module. False without memory.
bool cw_shim_member_add(cw_word handle, cw_shim_frame *frame, cw_word context, const char *name,
                        cw_word stands_for);
// Makes the call that unloads a frame, and unloads its real kernels too.
int cw_shim_frame_unload(cw_shim_frame *frame, const cw_shim_call *call);

// Everything made in the context before that time ends. Needs the shim's lock.
void cw_shim_frames_end_context(cw_word context, uint64_t time);

#endif
