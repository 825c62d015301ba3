// The terms in which the shim records driver calls and the rules judge them. Depends on nothing, since the
// shim includes it too.
#ifndef CW_WIRE_DRIVER_CALL_H
#define CW_WIRE_DRIVER_CALL_H

// What a driver call does, as far as diagnosis cares.
enum cw_call_role {
    CW_CALL_QUERY,  // asks or configures
    CW_CALL_WORK,   // copies, waits or synchronises
    CW_CALL_LAUNCH, // starts kernels
    CW_CALL_ALLOCATE,
    CW_CALL_RELEASE, // frees memory
    CW_CALL_CREATE,  // makes a stream, event or context
    CW_CALL_ADOPT,   // hands out a handle that may exist already, or whose context is not the current one
    CW_CALL_DESTROY,
    CW_CALL_RECORD, // records an event
    CW_CALL_ELAPSED,
    CW_CALL_LOAD,   // makes a module or library from an image
    CW_CALL_LINK,   // gives an image to the driver's linker
    CW_CALL_LOOKUP, // gets a handle out of a module, library, kernel or green context
    CW_CALL_INIT,
    CW_CALL_PRIMARY_RETAIN,
    CW_CALL_PRIMARY_END, // releases or resets a device's primary context
    CW_CALL_PROC_ADDRESS,
    CW_CALL_EXPORT_TABLE,
    CW_CALL_CAPABILITY, // may tell the GPU's compute capability
};

// The values are the letters of shim/calls.def.
enum cw_handle_kind {
    CW_HANDLE_NONE = 0,
    CW_HANDLE_CONTEXT = 'c',
    CW_HANDLE_EVENT = 'e',
    CW_HANDLE_KERNEL = 'k', // CUfunction and CUkernel, which launches accept alike
    CW_HANDLE_LIBRARY = 'l',
    CW_HANDLE_MODULE = 'm',
    CW_HANDLE_GREEN_CONTEXT = 'o',
    CW_HANDLE_STREAM = 's',
};

enum cw_handle_state {
    CW_HANDLE_LIVE,
    CW_HANDLE_NULL,
    CW_HANDLE_UNSEEN,    // its creation was not seen
    CW_HANDLE_FORGOTTEN, // not seen, or pushed out of a full table
    CW_HANDLE_DESTROYED,
    CW_HANDLE_ORPHANED, // its context or module was destroyed
};

enum {
    CW_HANDLE_RECORDED = 1,
    CW_HANDLE_NO_TIMING = 2,
    CW_HANDLE_ADOPTED = 4,   // first seen in use, so its history is incomplete
    CW_HANDLE_PRIMARY = 8,   // a device's primary context
    CW_HANDLE_INHERITED = 16 // made before a fork
};

// Why a failure may come from host code that picks by the GPU, while its kernels were built for an older one.
typedef struct {
    int built_for; // the architecture of translated code that was involved; 0 if there is no such doubt
    int as_built;  // the process ran under --as-built
    unsigned shared_asked, shared_allowed; // bytes, if that was the failure
} cw_translation_doubt;

// The driver errors that the shim and the rules treat specially (CUresult in cuda.h).
enum {
    CW_CU_OUT_OF_MEMORY = 2,
    CW_CU_NOT_INITIALIZED = 3,
    CW_CU_DEINITIALIZED = 4,
    CW_CU_STUB_LIBRARY = 34,
    CW_CU_INVALID_DEVICE_FUNCTION = 98, // of the runtime only
    CW_CU_INVALID_CONTEXT = 201,
    CW_CU_NO_BINARY_FOR_GPU = 209,
    CW_CU_UNSUPPORTED_PTX_VERSION = 222,
    CW_CU_INVALID_HANDLE = 400,
    CW_CU_NOT_FOUND = 500,
    CW_CU_NOT_READY = 600,
    CW_CU_PEER_ALREADY_ENABLED = 704,
    CW_CU_CONTEXT_IS_DESTROYED = 709,
    CW_CU_ASSERT = 710,
    CW_CU_ILLEGAL_INSTRUCTION = 715,
    CW_CU_LAUNCH_FAILED = 719,
    CW_CU_NOT_SUPPORTED = 801,
};

// Errors that mean the driver found no usable code in an image.
static inline int cw_is_image_error(int error)
{
    return error == 200 || error == 209 || error == 218 || (error >= 221 && error <= 223) || error == 300;
}

// What is known of runtimes before CUDA 12 in a process.
enum {
    CW_RUNTIME_OLD = 1,          // one may be present
    CW_RUNTIME_LOADS_SEEN = 2,   // its loads are watched
    CW_RUNTIME_CALLS_SEEN = 4,   // so are its launches
    CW_RUNTIME_UNKNOWN_TABLE = 8 // some loads are not, since the driver's table has an unknown shape
};

// What a runtime answers for a kernel or variable whose code the driver has refused.
static inline int cw_is_refused_symbol_error(int error)
{
    return cw_is_image_error(error) || error == CW_CU_INVALID_DEVICE_FUNCTION || error == CW_CU_NOT_FOUND;
}

// Errors that cuda.h says leave the context unusable: every later call returns them again.
static inline int cw_is_sticky_error(int error)
{
    return error == 214 || error == 226 || error == 700 || error == 702 || error == 710 ||
           (error >= 714 && error <= 719) || error == 721;
}

#endif
