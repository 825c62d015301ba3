#include "shim/first_use.h"

#include "shim/driver.h"
#include "shim/frames.h"
#include "shim/handles.h"
#include "shim/used.h"

#include <string.h>

// In words. Each structure starts with a CUfunction; CUgraphNodeParams holds the second after four ints.
enum { NODE_V1_SIZE = 7, NODE_V2_SIZE = 9, NODE_KERNEL = 7, ANY_NODE_SIZE = 32, ANY_NODE_START = 2 };
enum { DEVICE_LAUNCH_SIZE = 7, KERNEL_NODE_TYPE = 0 };
enum { STATIC_SHARED = 1, MOST_DYNAMIC_SHARED = 8, DEVICE_MOST_SHARED = 97, CONFIG_SHARED_INT = 6 };

// The architecture of translated code that has been launched, or 0.
static atomic_int launched_translation;

// Returns whether a context was pushed. A function outlives the green context that it was looked up in.
static bool enter_context(cw_word context)
{
    cw_shim_operand known = {.value = context, .kind = CW_HANDLE_CONTEXT};
    cw_shim_handles_classify(&known);
    return context && known.state != CW_HANDLE_ORPHANED && context != cw_shim_driver_current().context &&
           CW_SHIM_ASK(cuCtxPushCurrent_v2, context) == 0;
}

static void leave_context(bool pushed)
{
    cw_word context;
    if (pushed)
        CW_SHIM_ASK(cuCtxPopCurrent_v2, (cw_word)&context);
}

// A library's real kernel is a CUkernel, which has a function in each context.
static int load_real(const cw_shim_member *member, bool launches, cw_word *real)
{
    cw_shim_frame *frame = member->frame;
    cw_shim_stub_use use = {member->name, frame->is_library, launches};
    int error = cw_shim_deferred_load(frame->deferred, member->stub, use, real);
    if (!error && *real && frame->is_library && member->context)
        error = CW_SHIM_ASK(cuKernelGetFunction, (cw_word)real, *real);
    if (!error && *real && !cw_shim_member_add(*real, frame, member->context, member->name, member->handle))
        error = CW_CU_OUT_OF_MEMORY;
    return error;
}

static int use_first(cw_shim_member *member, bool launches, cw_word *handle)
{
    if (!atomic_exchange(&member->is_listed, true))
        cw_shim_list_kernel(member->name);
    cw_word real = 0;
    if (member->stub) {
        bool pushed = enter_context(member->context);
        int error = load_real(member, launches, &real);
        leave_context(pushed);
        if (error)
            return error;
    }
    member->for_queries = *handle = real ? real : member->handle;
    if (launches)
        member->for_launches = *handle;
    if (launches && member->frame->built_for)
        launched_translation = member->frame->built_for;
    return 0;
}

static int redirect(cw_word *handle, bool launches)
{
    cw_shim_member *member = cw_shim_member_find(*handle);
    if (!member || !member->name)
        return 0;
    cw_word known = launches ? member->for_launches : member->for_queries;
    if (!known)
        return use_first(member, launches, handle);
    *handle = known;
    return 0;
}

// The program's structure may be read-only, or in use by another thread.
static cw_word *copy_structure(cw_word *argument, cw_word *copy, size_t size)
{
    memcpy(copy, cw_shim_pointer(*argument), size * sizeof *copy);
    *argument = (cw_word)copy;
    return copy;
}

// Runtime 13 gives both the CUfunction and the CUkernel, and finds its host function again by the second.
static int redirect_node(cw_word *node)
{
    int error = redirect(node, true);
    return error ? error : redirect(node + NODE_KERNEL, true);
}

static int redirect_devices(cw_word *argument, cw_word *copy)
{
    size_t count = (unsigned)argument[1];
    int error = count > CW_RECORD_DEVICES ? CW_CU_NOT_SUPPORTED : 0;
    if (!error)
        copy_structure(argument, copy, count * DEVICE_LAUNCH_SIZE);
    for (size_t i = 0; !error && i < count; i++)
        error = redirect(copy + i * DEVICE_LAUNCH_SIZE, true);
    return error;
}

// The arguments of such a launch went to the stub, one of them by a function that cannot be wrapped.
static int refuse_stub(cw_word *handle)
{
    const cw_shim_member *member = cw_shim_member_find(*handle);
    return member && member->stub ? CW_CU_NOT_SUPPORTED : redirect(handle, true);
}

static int redirect_argument(const cw_shim_api *api, char letter, cw_word *argument, cw_word *copy)
{
    switch (*argument ? letter : '.') {
    case CW_HANDLE_KERNEL:
        return redirect(argument, api->role == CW_CALL_LAUNCH);
    case 'a':
        return redirect(copy_structure(argument, copy, NODE_V1_SIZE), true);
    case 'b':
        return redirect_node(copy_structure(argument, copy, NODE_V2_SIZE));
    case 'r':
        if (*(int *)cw_shim_pointer(*argument) != KERNEL_NODE_TYPE)
            return 0;
        return redirect_node(copy_structure(argument, copy, ANY_NODE_SIZE) + ANY_NODE_START);
    case 'y':
        return redirect_devices(argument, copy);
    case 'u':
        return refuse_stub(argument);
    default:
        return 0;
    }
}

// Whatever had the handle's address before is gone, even if it came from no frame.
static int follow(cw_word handle, const cw_shim_member *source, cw_word context, const char *name)
{
    if (source)
        return cw_shim_member_add(handle, source->frame, context, name, 0) ? 0 : CW_CU_OUT_OF_MEMORY;
    cw_shim_member *stale = cw_shim_member_find(handle);
    if (stale && stale->name)
        stale->serial = 0;
    return 0;
}

// A runtime finds a node's host function by the handle that it knows, so that must be the stub's.
static void restore_node(cw_word *node, bool has_kernel)
{
    const cw_shim_member *function = cw_shim_member_find(node[0]);
    const cw_shim_member *kernel = has_kernel ? cw_shim_member_find(node[NODE_KERNEL]) : NULL;
    if (function && function->stands_for)
        node[0] = function->stands_for;
    if (kernel && kernel->stands_for)
        node[NODE_KERNEL] = kernel->stands_for;
    else
        kernel = NULL;
    cw_word stub = 0;
    if (!kernel || function || !node[0])
        return;
    bool pushed = enter_context(node[NODE_KERNEL + 1]);
    if (CW_SHIM_ASK(cuKernelGetFunction, (cw_word)&stub, kernel->stands_for) == 0 &&
        follow(stub, kernel, cw_shim_driver_current().context, kernel->name) == 0)
        node[0] = stub;
    leave_context(pushed);
}

static int follow_all(const cw_shim_call *call, const cw_shim_member *source)
{
    const cw_word *handles = cw_shim_pointer(call->words[0]);
    bool of_library = cw_shim_argument(call, CW_HANDLE_LIBRARY);
    unsigned count = 0;
    int error = of_library ? CW_SHIM_ASK(cuLibraryGetKernelCount, (cw_word)&count, call->words[2])
                           : CW_SHIM_ASK(cuModuleGetFunctionCount, (cw_word)&count, call->words[2]);
    for (unsigned i = 0; !error && i < count && i < (unsigned)call->words[1]; i++) {
        const char *name = NULL;
        if (source)
            error = of_library ? CW_SHIM_ASK(cuKernelGetName, (cw_word)&name, handles[i])
                               : CW_SHIM_ASK(cuFuncGetName, (cw_word)&name, handles[i]);
        if (!error)
            error = follow(handles[i], source, source ? source->context : 0, name);
    }
    return source ? error : 0;
}

// These calls give handles out of other handles, so a stub stays a stub, and its module is the frame.
static int look_up(const cw_shim_call *call)
{
    char made = call->api->arguments[0];
    const cw_shim_member *source = cw_shim_member_find(call->words[made == 'N' ? 2 : 1]);
    int error = cw_shim_invoke(call->real, call->words);
    if (error || made == 'N')
        return error ? error : follow_all(call, source);
    const char *name = cw_shim_pointer(cw_shim_argument(call, 'n'));
    cw_word context = source ? source->context : 0;
    if (source && !context && !name)
        context = cw_shim_driver_current().context;
    if (source && !name && made == 'K')
        name = source->name;
    cw_word handle = *(cw_word *)cw_shim_pointer(call->words[0]);
    if (source && source->stands_for) // the program has got hold of a real kernel, which needs no following
        return 0;
    return follow(handle, source, context, name);
}

static unsigned shared_bytes_asked(const cw_shim_call *call)
{
    const char *letters = call->api->arguments, *attribute = strchr(letters, 't');
    const unsigned *config = cw_shim_pointer(cw_shim_argument(call, 'x'));
    if (!attribute)
        return config ? config[CONFIG_SHARED_INT] : (unsigned)cw_shim_argument(call, 'z');
    const cw_word *words = call->words + (attribute - letters);
    return (int)words[0] == MOST_DYNAMIC_SHARED && (int)words[1] > 0 ? (unsigned)words[1] : 0;
}

// A launch may have what its kernel was set to, and a kernel what the GPU has beside its static arrays.
static void doubt_shared_memory(cw_shim_call *call)
{
    const cw_shim_member *member = cw_shim_member_find(cw_shim_argument(call, CW_HANDLE_KERNEL));
    unsigned asked = shared_bytes_asked(call);
    if (!asked || !member || !member->frame->built_for)
        return;
    bool launches = call->api->role == CW_CALL_LAUNCH;
    cw_word function = member->for_queries, device = (cw_word)cw_shim_driver_current().device;
    int of_kernel = 0, of_device = 0;
    if ((member->frame->is_library && !member->context &&
         CW_SHIM_ASK(cuKernelGetFunction, (cw_word)&function, function)) ||
        CW_SHIM_ASK(cuFuncGetAttribute, (cw_word)&of_kernel, launches ? MOST_DYNAMIC_SHARED : STATIC_SHARED,
                    function) ||
        CW_SHIM_ASK(cuDeviceGetAttribute, (cw_word)&of_device, DEVICE_MOST_SHARED, device))
        return;
    unsigned allowed = (unsigned)(launches ? of_kernel : of_device - of_kernel);
    if (asked > allowed)
        call->doubt = (cw_translation_doubt){member->frame->built_for, CW_SHIM_AS_BUILT, asked, allowed};
}

static int call_redirected(cw_shim_call *call)
{
    cw_word words[CW_SHIM_WORDS], copy[CW_RECORD_DEVICES * DEVICE_LAUNCH_SIZE];
    memcpy(words, call->words, sizeof words);
    const char *letters = call->api->arguments;
    for (size_t i = 0; letters[i]; i++) {
        int error = redirect_argument(call->api, letters[i], &words[i], copy);
        if (error)
            return error;
    }
    int error = cw_shim_invoke(call->real, words);
    if (!error && letters[0] && (letters[1] == 'A' || letters[1] == 'B'))
        restore_node(cw_shim_pointer(words[1]), letters[1] == 'B');
    return error;
}

int cw_shim_use_kernels(cw_shim_call *call)
{
    char first = call->api->arguments[0];
    if (first == 'K' || first == 'M' || first == 'N')
        return look_up(call);
    if (call->api->role == CW_CALL_DESTROY && (first == CW_HANDLE_MODULE || first == CW_HANDLE_LIBRARY)) {
        const cw_shim_member *member = cw_shim_member_find(call->words[0]);
        if (member && member->frame->handle == member->handle)
            return cw_shim_frame_unload(member->frame, call);
    }
    int error = call_redirected(call);
    // A trap gives either of the last two, by the GPU.
    if (error == CW_CU_ASSERT || error == CW_CU_ILLEGAL_INSTRUCTION || error == CW_CU_LAUNCH_FAILED)
        call->doubt = (cw_translation_doubt){launched_translation, .as_built = CW_SHIM_AS_BUILT};
    else if (error && !cw_is_sticky_error(error))
        doubt_shared_memory(call);
    return error;
}
