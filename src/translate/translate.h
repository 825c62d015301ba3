// Turns machine code for sm_70 to sm_90 back into PTX, which a newer GPU's compiler takes
// (docs/internals/translator.md). Each kernel is translated exactly, or refused. Nothing here does I/O, any
// bytes are safe to pass, and threads may call it at the same time.
#ifndef CW_TRANSLATE_TRANSLATE_H
#define CW_TRANSLATE_TRANSLATE_H

#include "base/map.h"
#include "base/str.h"
#include "model/module.h"

// A line of the PTX that starts with one of these is a comment, until whoever compiles it takes that away.
// A linker does not weigh registers against the number of blocks that fit, unless it is given a limit.
#define CW_FOR_LINKERS "//linker:"
// From sm_90 on, a launch may ask to start before the kernel ahead of it has ended. The wait for that is
// compiled out of older code. It needs `.target sm_90` and `.version 7.8`.
#define CW_FOR_SM_90 "//sm_90:"

typedef struct {
    const char *name;   // mangled
    const char *reason; // a clause: "it uses surfaces"
    bool hollow;        // the reason is that it has no body, which may have been compiled out for the old GPU
} cw_refusal;

// A kernel that uses no variable but the compiler's own constants, such as string literals, works as well in
// a module of its own.
typedef enum {
    CW_TOGETHER, // the kernels and all the variables
    CW_FRAME,    // all the variables, and the kernels that cannot work apart from them
    CW_APART     // the kernels that can, with copies of the constants
} cw_arrangement;

// Zeroed, it asks for the whole module.
typedef struct {
    cw_arrangement arrangement;
    const cw_map *kernels; // if set, the others are not looked at, and are neither in the PTX nor refused
    // A deferred kernel then has its name, parameters and bounds, and traps. A refused one has its name, so
    // that it fails when it is used, and not when a runtime looks it up with all the others.
    bool stubs;
    bool keeps_hollow; // kernels without a body are translated like any other
} cw_selection;

typedef struct {
    // A whole module with the cubin's variables and the kernels that were not refused. Without stubs, a
    // refused kernel is absent, so that looking it up fails.
    const char *ptx;
    size_t size;
    int target;          // the virtual architecture in its `.target`, such as 70
    int version;         // its `.version`, as in cw_image.ptx
    size_t kernel_count; // in the cubin, the refused ones included
    CW_VEC(cw_refusal) refused;
    size_t deferred_count; // of those that the frame leaves to be translated apart
    cw_strings stubs;
} cw_translation;

// Whether an image of this kind can be translated for the GPU. It reads no code, so kernels may yet be
// refused.
bool cw_translatable(const cw_image *image, int sm);
// The image of the module to translate for the GPU, or NULL.
const cw_image *cw_translation_source(const cw_module *module, int sm);

// False, with the cause, if the cubin as a whole cannot be translated: it is damaged, too large, not yet
// linked, or for another architecture. True even if every kernel is refused.
bool cw_translate(cw_arena *arena, const void *cubin, size_t size, cw_selection selection,
                  cw_translation *translation, cw_error *error);

// For contributors: an instruction as the decoder sees it.
typedef struct {
    const char *function; // its section's name, without ".text."
    uint32_t offset;
    uint64_t bits[2];
    const char *form; // its row of data/instructions.tsv; NULL, like `text`, if no row explains every bit
    const char *text; // in nvdisasm's syntax, with numbers for labels and floats as their bits
} cw_listed_instruction;

// Calls `visit` for each instruction of the cubin. Its argument lasts until it returns.
bool cw_translate_list(const void *cubin, size_t size, void (*visit)(void *, const cw_listed_instruction *),
                       void *context, cw_error *error);
// Every value that `form` can have.
cw_strings cw_translate_forms(cw_arena *arena);

#endif
