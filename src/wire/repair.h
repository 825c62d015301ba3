// What the shim and `cuwhy repair` say to each other, over one connection for each question. Both come from
// the same executable, so the layout is private.
//
// The shim sends a request, the size of each part, and the strings. It then obeys orders until one ends the
// exchange. Only the bytes that are asked for leave the process.
#ifndef CW_WIRE_REPAIR_H
#define CW_WIRE_REPAIR_H

#include "wire/record.h"

// Names an abstract Unix socket. Those have no permissions, so each end checks the other's user.
#define CW_REPAIR_SOCKET_VARIABLE "CUWHY_REPAIR_SOCKET"

enum { CW_REPAIR_MOST_PARTS = 1 << 16, CW_REPAIR_MOST_STRINGS = 1 << 20 };

enum cw_repair_question {
    CW_ASK_START,  // CUDA is about to start. A replacement lists NAME=value to set and NAME to unset.
    CW_ASK_LOAD,   // part 0 is a container, PTX or a cubin; any others are the inputs of its device link
    CW_ASK_LINK,   // part 0 is PTX that the driver's linker has refused as too new
    CW_ASK_KERNEL, // a stub is used. Part 0 is as it was for the load; a replacement holds that one kernel.
    CW_ASK_CAPABILITY // the owner asks for the GPU's compute capability; `built_for` is what to say, or 0
};

// The first character of each NUL-terminated string.
enum cw_repair_tag {
    CW_TAG_VARIABLE = 'v', // NAME=value
    CW_TAG_OWNER = 'f',    // the file that holds the image
    CW_TAG_DRIVER = 'd',   // the process's libcuda
    CW_TAG_CALLER = 'c',   // the file that makes the call, for an image without an owner
    CW_TAG_KERNEL = 'k',   // mangled
    CW_TAG_OBJECT = 'o'    // its executable, or a library that it has loaded
};

typedef struct {
    uint32_t question;
    uint32_t old_runtime; // the load comes from a runtime before CUDA 12
    uint32_t lazy;        // the driver asks runtimes to load a module only when it is used
    uint32_t as_built;    // the process runs under --as-built
    uint32_t launches;    // the stub is to be launched, and not only asked about or configured
    int32_t driver_version;
    uint32_t part_count, strings_size;
    uint32_t device_count;
    uint32_t devices_in_use; // a bit for each
    cw_record_device devices[CW_RECORD_DEVICES];
} cw_repair_request;

enum cw_repair_verb {
    CW_ORDER_LEAVE,
    CW_ORDER_LEAVE_ALIKE,  // and do not ask about images with the same targets, or this kernel, again
    CW_ORDER_LEAVE_KIN,    // the same, for those of this file only
    CW_ORDER_LEAVE_HOLLOW, // the kernel has no body, so the stub will do for all but a launch
    CW_ORDER_DIGEST,       // send the cw_digest of this range of a part
    CW_ORDER_SEND,         // this range of a part
    CW_ORDER_REPLACE // `size` bytes follow, then the stubs; answer with the driver's result, and wait for the
                     // close
};

typedef struct {
    uint32_t verb, part;
    uint64_t offset, size;
    uint32_t built_for;  // the architecture that a replacement was translated from, or 0
    uint32_t stubs_size; // of the names of its kernels that only trap, each with its NUL
} cw_repair_order;

#endif
