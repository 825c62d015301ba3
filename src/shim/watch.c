// What happens around each wrapped call. A call that succeeds with live handles takes no lock and makes no
// system call, unless it creates or destroys something.
#include "shim/watch.h"

#include "shim/frames.h"
#include "shim/image.h"
#include "shim/incident.h"
#include "shim/journal.h"
#include "shim/pool.h"
#include "shim/repair_hook.h"
#include "shim/site.h"

#include <string.h>

enum {
    LAST_BUILT_IN_STREAM = 2,      // the null, legacy and per-thread streams
    LAUNCH_CONFIG_STREAM_WORD = 4, // CUlaunchConfig.hStream follows seven unsigned ints
    EVENT_DISABLE_TIMING = 2,
    EVENT_RECORD_NODE = 7,
    NODE_EVENT_WORD = 2, // CUgraphNodeParams.eventRecord follows four ints
};

static void add_operand(cw_shim_call *call, enum cw_handle_kind kind, cw_word value)
{
    if ((kind == CW_HANDLE_STREAM && value <= LAST_BUILT_IN_STREAM) || (kind == CW_HANDLE_CONTEXT && !value))
        return;
    cw_shim_operand *operand = &call->operands[call->operand_count++];
    operand->kind = kind;
    operand->value = value;
    cw_shim_handles_classify(operand);
}

static void read_operands(cw_shim_call *call)
{
    const cw_word *word = call->words;
    for (const char *letter = call->api->arguments; *letter; letter++, word++) {
        switch (*letter) {
        case CW_HANDLE_CONTEXT:
        case CW_HANDLE_EVENT:
        case CW_HANDLE_GREEN_CONTEXT:
        case CW_HANDLE_KERNEL:
        case CW_HANDLE_LIBRARY:
        case CW_HANDLE_MODULE:
        case CW_HANDLE_STREAM:
            add_operand(call, (enum cw_handle_kind)(*letter), *word);
            break;
        case 'x':
            if (*word)
                add_operand(call, CW_HANDLE_STREAM,
                            ((cw_word *)cw_shim_pointer(*word))[LAUNCH_CONFIG_STREAM_WORD]);
            break;
        case 'r':
            if (*word && *(int *)cw_shim_pointer(*word) == EVENT_RECORD_NODE)
                add_operand(call, CW_HANDLE_EVENT, ((cw_word *)cw_shim_pointer(*word))[NODE_EVENT_WORD]);
            break;
        default:
            break;
        }
    }
}

// The driver follows a handle without checking it, so anything but a live or null one can crash there.
static bool may_crash(const cw_shim_call *call)
{
    for (int i = 0; i < call->operand_count; i++)
        if (call->operands[i].state != CW_HANDLE_LIVE && call->operands[i].state != CW_HANDLE_NULL)
            return true;
    return false;
}

// A doubtful handle has worked. Modules, kernels and contexts are also made through private tables, perhaps
// at a dead one's address, so they get the benefit of the doubt. A dead stream or event worked by luck.
static void settle_doubt(cw_shim_call *call)
{
    bool was_luck = false;
    cw_shim_lock();
    for (int i = 0; i < call->operand_count; i++) {
        cw_shim_operand *operand = &call->operands[i];
        if (operand->state == CW_HANDLE_LIVE || operand->state == CW_HANDLE_NULL)
            continue;
        if (operand->known && (operand->kind == CW_HANDLE_STREAM || operand->kind == CW_HANDLE_EVENT)) {
            was_luck = true;
        } else if (call->api->role != CW_CALL_DESTROY) {
            operand->known = cw_shim_handles_add(operand->value, operand->kind, (cw_shim_current){0, -1});
            operand->state = CW_HANDLE_LIVE;
            if (operand->known)
                operand->known->flags = CW_HANDLE_ADOPTED;
        }
    }
    cw_shim_unlock();
    if (was_luck)
        cw_shim_incident_finish(call, 0);
    else if (call->incident)
        cw_shim_incident_retract(call);
}

static cw_shim_handle *doomed_handle(const cw_shim_call *call)
{
    return call->operand_count && call->operands[0].state == CW_HANDLE_LIVE ? call->operands[0].known : NULL;
}

// A handle is marked dead before the driver frees it: afterwards, another thread may get its address.
static void before_lifecycle_call(cw_shim_call *call)
{
    cw_shim_lock();
    cw_shim_site_take(call, CW_SITE_LIFECYCLE);
    cw_shim_handle *doomed = call->api->role == CW_CALL_DESTROY ? doomed_handle(call) : NULL;
    if (doomed) {
        doomed->ended = call->site;
        doomed->state = CW_HANDLE_DESTROYED;
    }
    if (call->api->role == CW_CALL_CREATE)
        cw_shim_incident_note_creation(call);
    cw_shim_unlock();
}

static cw_shim_current home_of_new_handle(const cw_shim_call *call, cw_word value)
{
    enum cw_call_role role = call->api->role;
    if (role == CW_CALL_PRIMARY_RETAIN)
        return (cw_shim_current){value, (int)cw_shim_argument(call, 'd')};
    if (role == CW_CALL_CREATE || (role == CW_CALL_LOAD && cw_shim_made_kind(call) == CW_HANDLE_MODULE))
        return cw_shim_driver_current();
    const cw_shim_handle *owner = role == CW_CALL_LOOKUP ? call->operands[0].known : NULL;
    return owner ? (cw_shim_current){owner->context, owner->device} : (cw_shim_current){0, -1};
}

static void describe_new_handle(const cw_shim_call *call, cw_shim_handle *handle)
{
    enum cw_call_role role = call->api->role;
    handle->made = call->site;
    if (role == CW_CALL_ADOPT)
        handle->flags = CW_HANDLE_ADOPTED;
    if (role == CW_CALL_PRIMARY_RETAIN)
        handle->flags = CW_HANDLE_PRIMARY;
    if (cw_shim_argument(call, 'g') & EVENT_DISABLE_TIMING)
        handle->flags = CW_HANDLE_NO_TIMING;
    if (role == CW_CALL_LOAD)
        handle->image = cw_shim_image_of(call);
    if (role == CW_CALL_LOOKUP) {
        cw_shim_handle *owner = call->operands[0].known;
        const char *name = cw_shim_pointer(cw_shim_argument(call, 'n'));
        handle->name = name || !owner ? cw_shim_pool_add_text(name) : owner->name;
        handle->owner_serial = owner ? owner->serial : 0;
        handle->owner = owner;
    }
}

static void after_creation(const cw_shim_call *call)
{
    cw_shim_operand made = {.value = *(cw_word *)cw_shim_pointer(call->words[0]),
                            .kind = cw_shim_made_kind(call)};
    if (call->api->role == CW_CALL_LOOKUP) { // some programs look a kernel up before every launch
        const cw_shim_handle *owner = call->operands[0].known;
        cw_shim_handles_classify(&made);
        if (made.known && owner && (made.known == owner || made.known->owner_serial == owner->serial) &&
            made.state == CW_HANDLE_LIVE)
            return;
    }
    cw_shim_current home = home_of_new_handle(call, made.value);
    cw_shim_lock();
    cw_shim_handle *handle = cw_shim_handles_add(made.value, made.kind, home);
    if (handle)
        describe_new_handle(call, handle);
    cw_shim_unlock();
}

static void end_context(cw_word context, const cw_shim_call *call)
{
    cw_shim_handles_orphan(context, &call->site);
    cw_shim_frames_end_context(context, call->site.time);
}

static void after_destruction(const cw_shim_call *call, int error)
{
    cw_shim_handle *doomed = doomed_handle(call);
    cw_shim_lock();
    if (error && doomed) {
        doomed->ended = (cw_shim_site){0};
        doomed->state = CW_HANDLE_LIVE;
    }
    if (!error && call->operand_count && call->operands[0].kind == CW_HANDLE_CONTEXT)
        end_context(call->operands[0].value, call);
    cw_shim_unlock();
}

static void after_primary_end(const cw_shim_call *call)
{
    int device = (int)cw_shim_argument(call, 'd');
    if (!strstr(call->api->symbol, "Reset") && cw_shim_driver_primary_is_active(device))
        return;
    cw_shim_lock();
    end_context(cw_shim_handles_primary(device), call);
    cw_shim_unlock();
}

static void after_success(cw_shim_call *call)
{
    switch (call->api->role) {
    case CW_CALL_LAUNCH:
        cw_shim_self.last_kernel = cw_shim_argument(call, CW_HANDLE_KERNEL);
        cw_shim_incident_progress(call);
        break;
    case CW_CALL_ALLOCATE:
        cw_shim_incident_progress(call);
        break;
    case CW_CALL_RECORD:
        for (int i = 0; i < call->operand_count; i++) {
            cw_shim_handle *event =
                call->operands[i].kind == CW_HANDLE_EVENT ? call->operands[i].known : NULL;
            if (event && !(event->flags & CW_HANDLE_RECORDED))
                event->flags |= CW_HANDLE_RECORDED;
        }
        break;
    case CW_CALL_CREATE:
    case CW_CALL_ADOPT:
    case CW_CALL_LOAD:
    case CW_CALL_LOOKUP:
    case CW_CALL_PRIMARY_RETAIN:
        after_creation(call);
        break;
    case CW_CALL_PRIMARY_END:
        after_primary_end(call);
        break;
    default:
        break;
    }
}

// These are answers rather than failures; the last comes from clean-up after the driver has shut down.
static bool is_routine(int error)
{
    return error == CW_CU_NOT_READY || error == CW_CU_PEER_ALREADY_ENABLED || error == CW_CU_DEINITIALIZED;
}

static int watch_call(cw_shim_call *call)
{
    enum cw_call_role role = call->api->role;
    read_operands(call);
    bool doubtful = may_crash(call);
    if (doubtful)
        cw_shim_incident_begin(call);
    if (role == CW_CALL_CREATE || role == CW_CALL_DESTROY || role == CW_CALL_PRIMARY_END ||
        (role == CW_CALL_LOAD && cw_shim_made_kind(call) == CW_HANDLE_MODULE))
        before_lifecycle_call(call);

    int error = cw_shim_forward(call);

    if (role == CW_CALL_INIT)
        cw_shim_journal_start(error == 0 && call->api == &cw_shim_apis[CW_API_cuInit]);
    if (role == CW_CALL_DESTROY)
        after_destruction(call, error);
    if (error && !is_routine(error))
        cw_shim_incident_finish(call, error);
    else if (doubtful && error != CW_CU_DEINITIALIZED)
        settle_doubt(call);
    else if (call->incident)
        cw_shim_incident_retract(call);
    if (!error)
        after_success(call);
    return error;
}

int cw_shim_watch(const cw_shim_api *api, cw_shim_function real, const cw_word *words)
{
    // Another interposer between two of our wrappers must not make one call count twice.
    cw_shim_call *outer = cw_shim_self.call;
    if (outer && outer->api->role == api->role && outer->words[0] == words[0])
        return cw_shim_invoke(real, words);

    cw_shim_call call; // set field by field, since clearing `reason` would cost more than all the rest
    call.api = api;
    call.real = real;
    call.words = words;
    call.operand_count = 0;
    call.site = (cw_shim_site){0};
    call.incident = NULL;
    call.doubt = (cw_translation_doubt){0};
    call.reason[0] = '\0';
    cw_shim_self.call = &call;
    int error = watch_call(&call);
    cw_shim_self.call = outer;
    return error;
}
