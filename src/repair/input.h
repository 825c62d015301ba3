// An image as a program hands it to the driver: a container, bare PTX or a bare cubin.
#ifndef CW_REPAIR_INPUT_H
#define CW_REPAIR_INPUT_H

#include "base/source.h"
#include "model/module.h"
#include "repair/compiler.h"

typedef struct {
    cw_source source;
    bool is_container;
    cw_module module;
    CW_VEC(uint64_t) entries; // where the header of each image starts
} cw_repair_input;

// One image of an input, still packed.
typedef struct {
    cw_image image;      // its offset is into `stored`
    cw_slice stored;     // has a NUL behind it
    const char *options; // for ptxas, as nvcc recorded them
} cw_packed_unit;
typedef CW_VEC(cw_packed_unit) cw_packed_units;

// Reads only headers. False if the bytes are none of the three.
bool cw_repair_input_open(cw_arena *arena, cw_source source, cw_repair_input *input);
#define CW_UNREADABLE "its code cannot be read"
// `image` is one of the input's own.
bool cw_repair_input_fetch(cw_arena *arena, const cw_repair_input *input, const cw_image *image,
                           cw_packed_unit *packed);
#define CW_DAMAGED_UNIT "its code is damaged, or unpacks to more than 1 GiB"
// False for that reason. PTX that is stored plain is borrowed.
bool cw_repair_unpack(cw_arena *arena, const cw_packed_unit *packed, cw_unit *unit);
cw_ptx_options cw_parse_ptxas_options(cw_arena *arena, const char *text);

#endif
