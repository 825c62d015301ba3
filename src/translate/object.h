// A linked cubin, as far as the translator needs it: sections, symbols, relocations and attributes.
#ifndef CW_TRANSLATE_OBJECT_H
#define CW_TRANSLATE_OBJECT_H

#include "format/elf.h"

typedef enum {
    CW_WHOLE_ADDRESS,
    CW_LOW_ADDRESS,
    CW_HIGH_ADDRESS,
    CW_CALL_ADDRESS,
    CW_TEXTURE_HANDLE,
    CW_OTHER_RELOCATION
} cw_relocation_kind;

typedef enum {
    CW_SYMBOL_OTHER,
    CW_SYMBOL_FUNCTION,
    CW_SYMBOL_IMPORT, // a function that the driver supplies
    CW_SYMBOL_GLOBAL,
    CW_SYMBOL_CONSTANT,
    CW_SYMBOL_TEXTURE
} cw_symbol_kind;

typedef struct {
    const char *name; // of a variable: as the PTX has it, unique in the module
    cw_symbol_kind kind;
    const struct cw_part *part;
    uint64_t offset, size;
    uint32_t address; // of a function or an import; see cw_part.address
    uint32_t frame;   // the bytes of stack that a function needs; at least these, if it is `unbounded`
    bool kernel, managed, address_taken, unbounded;
} cw_symbol;
typedef CW_VEC(cw_symbol *) cw_symbol_list;

typedef struct {
    uint64_t offset, addend;
    cw_relocation_kind kind;
    const cw_symbol *symbol;
} cw_relocation;

// A section.
typedef struct cw_part {
    const char *name;
    const uint8_t *bytes; // NULL if it is all zeros
    uint64_t size, alignment;
    CW_VEC(cw_relocation) relocations; // by offset
    // The rest is for code. Its address is made up: the translation only ever compares it with others.
    uint32_t address;
    unsigned registers;
    cw_symbol_list functions; // by offset
    const struct cw_part *attributes, *parameters, *literals, *shared;
} cw_part;

typedef struct {
    int sm, virtual_sm;
    uint32_t first_parameter; // its offset in constant bank 0
    uint32_t first_shared;    // the bytes that the driver keeps before a kernel's shared memory
    CW_VEC(cw_part) parts;
    CW_VEC(cw_symbol) symbols;
    cw_symbol_list kernels;
    cw_symbol_list variables, constants; // by offset; the constants are among the variables
    cw_symbol_list pointed_to;           // functions and imports whose address is taken
    const cw_part *addresses;            // constant bank 4
    uint64_t instruction_count;
    uint32_t largest_frame; // of a function that is no kernel
} cw_object;

// The object borrows the bytes.
bool cw_object_read(cw_arena *arena, const uint8_t *bytes, size_t size, cw_object *object, cw_error *error);
// The first relocation within `size` bytes from the offset, or NULL. `part` may be NULL.
const cw_relocation *cw_relocation_at(const cw_part *part, uint64_t offset, uint64_t size);
// The last of symbols in order of offset that starts at or before the offset, or NULL.
const cw_symbol *cw_symbol_before(cw_symbol_list symbols, uint64_t offset);
// Whether a name can stand in PTX.
bool cw_is_ptx_name(const char *name);

typedef enum {
    CW_ATTRIBUTE_MOST_THREADS = 0x05,
    CW_ATTRIBUTE_PARAMETER_BANK = 0x0a,
    CW_ATTRIBUTE_REQUIRED_THREADS = 0x10,
    CW_ATTRIBUTE_FRAME = 0x11,
    CW_ATTRIBUTE_STACK = 0x12,
    CW_ATTRIBUTE_PARAMETER = 0x17,
    CW_ATTRIBUTE_MOST_REGISTERS = 0x1b,
    CW_ATTRIBUTE_COOPERATIVE = 0x28, // the offsets of what was a *.sync instruction in the PTX
    CW_ATTRIBUTE_REGISTERS = 0x2f,
    CW_ATTRIBUTE_JUMP_TARGETS = 0x34,
    CW_ATTRIBUTE_TOOLKIT = 0x37, // ten times its version
    CW_ATTRIBUTE_CLUSTER = 0x3d,
    CW_ATTRIBUTE_EXPLICIT_CLUSTER = 0x3e,
    CW_ATTRIBUTE_LARGEST_CLUSTER = 0x3f
} cw_attribute;

// Finds the next record of that attribute from `*at` on, and gives its value. `part` may be NULL.
bool cw_next_attribute(const cw_part *part, cw_attribute attribute, uint64_t *at, cw_slice *value);
// A 32-bit word of a value; 0 past its end.
uint32_t cw_attribute_word(cw_slice value, size_t index);

#endif
