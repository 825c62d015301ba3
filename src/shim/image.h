// Saves a copy of an image that the driver refused, since it may exist nowhere but in this process.
#ifndef CW_SHIM_IMAGE_H
#define CW_SHIM_IMAGE_H

#include "shim/handles.h"

enum { CW_WRAPPER_MAGIC = 0x466243b1, CW_PLAIN_WRAPPER = 1, CW_LINKED_WRAPPER = 2 };

typedef struct {
    int32_t magic, version;
    const void *container;
    const char *const *link_inputs; // of CW_LINKED_WRAPPER: containers, then NULL
} cw_shim_wrapper;

// The container, cubin or PTX behind what a load call was given: the runtime passes a wrapper.
const void *cw_shim_image_unwrap(const void *image);
// Reads only the ELF header.
uint64_t cw_shim_cubin_size(const void *start);

// Describes the image of a load or link call, while the caller's pointers are valid. Needs the lock.
cw_shim_image cw_shim_image_of(const cw_shim_call *call);

// Fills the incident's image fields. The image may have been freed by now. Needs the lock.
void cw_shim_image_save(const cw_shim_image *image, cw_record_incident *incident);

#endif
