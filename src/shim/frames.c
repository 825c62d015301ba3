#include "shim/frames.h"

#include "shim/driver.h"
#include "shim/journal.h"
#include "shim/site.h"
#include "shim/used.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKET_BITS = 14 };

atomic_bool cw_shim_follows_frames;
static cw_shim_member *_Atomic buckets[1 << BUCKET_BITS];
static cw_shim_frame *free_frames;
static uint64_t last_serial;

static size_t bucket_of(cw_word handle)
{
    return (size_t)((handle * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - BUCKET_BITS));
}

static cw_shim_member *entry_of(cw_word handle)
{
    cw_shim_member *member = buckets[bucket_of(handle)];
    while (member && member->handle != handle)
        member = member->next;
    return member;
}

static bool is_alive(const cw_shim_member *member)
{
    uint64_t serial = member->serial;
    return serial && serial == member->frame->serial;
}

cw_shim_member *cw_shim_member_find(cw_word handle)
{
    cw_shim_member *member = entry_of(handle);
    return member && is_alive(member) ? member : NULL;
}

static void retire(cw_shim_frame *frame)
{
    frame->serial = 0;
    cw_shim_deferred_free(frame->deferred);
    frame->deferred = NULL;
    frame->next_free = free_frames;
    free_frames = frame;
}

static void end_member(cw_shim_member *member)
{
    if (is_alive(member) && member->frame->handle == member->handle)
        retire(member->frame);
    member->serial = 0;
}

static bool enter(cw_word handle, cw_shim_frame *frame, cw_word context, const char *name, cw_word stands_for)
{
    cw_shim_member *member = entry_of(handle);
    if (!member) {
        if (!(member = calloc(1, sizeof *member)))
            return false;
        member->handle = handle;
        member->next = buckets[bucket_of(handle)];
        buckets[bucket_of(handle)] = member;
    }
    member->serial = 0;
    char *old_name = member->name;
    member->name = name ? strdup(name) : NULL;
    member->frame = frame;
    member->context = context;
    member->time = cw_shim_now();
    member->stub =
        name && frame->deferred && !stands_for ? cw_shim_deferred_find(frame->deferred, name) : NULL;
    member->stands_for = stands_for;
    member->is_listed = false;
    member->for_queries = member->for_launches = 0;
    free(old_name);
    if (name && !member->name)
        return false;
    member->serial = frame->serial;
    return true;
}

// Some programs look a kernel up before every launch.
static bool is_entered(cw_word handle, const cw_shim_frame *frame, const char *name)
{
    const cw_shim_member *known = cw_shim_member_find(handle);
    if (!known || known->frame != frame)
        return false;
    return name && known->name ? strcmp(known->name, name) == 0 : name == known->name;
}

bool cw_shim_member_add(cw_word handle, cw_shim_frame *frame, cw_word context, const char *name,
                        cw_word stands_for)
{
    if (is_entered(handle, frame, name))
        return true;
    cw_shim_lock();
    bool entered = is_entered(handle, frame, name) || enter(handle, frame, context, name, stands_for);
    cw_shim_unlock();
    return entered;
}

static bool add_frame(cw_word handle, cw_word context, bool is_library, int built_for,
                      cw_shim_deferred *deferred)
{
    cw_shim_frame *frame = free_frames ? free_frames : calloc(1, sizeof *frame);
    if (!frame)
        return false;
    free_frames = frame->next_free;
    frame->handle = handle;
    frame->is_library = is_library;
    frame->built_for = built_for;
    frame->serial = ++last_serial;
    if (!enter(handle, frame, context, NULL, 0)) {
        retire(frame);
        return false;
    }
    frame->deferred = deferred;
    cw_shim_follows_frames = true;
    return true;
}

bool cw_shim_frame_add(const cw_shim_call *load, int built_for, cw_shim_deferred *deferred)
{
    bool is_followed = built_for || cw_shim_lists_kernels();
    if (!is_followed && !cw_shim_follows_frames)
        return true;
    cw_word handle = *(cw_word *)cw_shim_pointer(load->words[0]);
    bool is_library = cw_shim_made_kind(load) == CW_HANDLE_LIBRARY;
    cw_word context = is_library ? 0 : cw_shim_driver_current().context;
    cw_shim_lock();
    cw_shim_member *earlier = entry_of(handle);
    if (earlier)
        end_member(earlier);
    bool added = !is_followed || add_frame(handle, context, is_library, built_for, deferred);
    cw_shim_unlock();
    return added;
}

// It is dead before the driver frees it: afterwards, another thread may get its addresses.
int cw_shim_frame_unload(cw_shim_frame *frame, const cw_shim_call *call)
{
    cw_shim_lock();
    uint64_t serial = atomic_exchange(&frame->serial, 0);
    cw_shim_unlock();
    int error = cw_shim_invoke(call->real, call->words);
    if (!serial) // another thread is unloading it too
        return error;
    if (!error && frame->deferred)
        cw_shim_deferred_unload(frame->deferred, frame->is_library);
    cw_shim_lock();
    if (error)
        frame->serial = serial;
    else
        retire(frame);
    cw_shim_unlock();
    return error;
}

void cw_shim_frames_end_context(cw_word context, uint64_t time)
{
    for (size_t i = 0; context && cw_shim_follows_frames && i < sizeof buckets / sizeof *buckets; i++)
        for (cw_shim_member *member = buckets[i]; member; member = member->next)
            if (member->context == context && member->time <= time)
                end_member(member);
}
