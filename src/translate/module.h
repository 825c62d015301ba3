// The parts of the PTX that stand outside the kernels.
#ifndef CW_TRANSLATE_MODULE_H
#define CW_TRANSLATE_MODULE_H

#include "translate/object.h"

// A function that the driver supplies, with the widths of its result and its arguments. 0 is none.
typedef struct {
    const char *name;
    uint8_t result, arguments[6];
} cw_driver_function;

// NULL if there is no such function.
const cw_driver_function *cw_driver_function_named(const char *name);
// Whether it is a constant that the compiler made up. Nothing writes to one, and the host cannot name it.
bool cw_is_private_constant(const cw_symbol *variable);
// Declares the imports and defines the variables, or only the private constants. False, with the cause, if
// PTX cannot express one.
bool cw_emit_module(const cw_object *object, bool only_private, cw_text *ptx, cw_error *error);
// Ends the definition of an array of bytes. They may be NULL for zeros.
void cw_emit_bytes(cw_text *ptx, const uint8_t *bytes, uint64_t size);
// The most alignment that something at that offset of the section can have counted on.
unsigned cw_alignment(const cw_part *part, uint64_t offset);

#endif
