// Edits of PTX text. None changes an instruction or moves a line, so a compiler's line numbers hold for the
// original too.
#ifndef CW_REPAIR_REWRITE_H
#define CW_REPAIR_REWRITE_H

#include "base/map.h"
#include "model/module.h"

// Whether the text starts with .version and .target.
bool cw_ptx_has_preamble(const char *text);
// A copy with those of the target. NULL if it does not start so.
char *cw_ptx_retarget(cw_arena *arena, const char *text, const cw_image *target);

// A copy in which static shared arrays whose size is a multiple of 16 are aligned to 16. A compiler that
// leaves their addresses to a linker can then still merge neighbouring loads.
char *cw_ptx_align_shared(cw_arena *arena, const char *text);

// Blanks each occurrence of one of the translator's marks, which brings the rest of its line to life.
void cw_ptx_enable(char *text, const char *mark);

// A name of a kernel or function. Texts that are linked together share it.
typedef struct cw_ptx_symbol {
    const char *name;
    bool is_kernel;
    bool pinned;        // named outside any function, as in a table of function pointers
    const char *reason; // why it is left out; NULL while it is kept
    CW_VEC(struct cw_ptx_symbol *) users;
} cw_ptx_symbol;

// A definition or a declaration.
typedef struct {
    cw_ptx_symbol *symbol;
    size_t text, start, end;
    size_t first_line, last_line;
} cw_ptx_function;

typedef struct {
    char **texts; // borrowed, and edited in place; NULL ones are skipped
    CW_VEC(cw_ptx_function) functions;
    CW_VEC(cw_ptx_symbol *) symbols;
    cw_map by_name;
} cw_ptx_outline;

cw_ptx_outline cw_ptx_outline_of(cw_arena *arena, char **texts, size_t count);
// The function on a line, counted from 1, or NULL.
cw_ptx_symbol *cw_ptx_symbol_at(const cw_ptx_outline *outline, size_t text, size_t line);
// Gives the reason to the symbol and to all that use it, directly or not. False if one of them is pinned.
bool cw_ptx_condemn(cw_arena *arena, cw_ptx_symbol *symbol, const char *reason);
// Overwrites with spaces each function that has a reason.
void cw_ptx_erase_condemned(const cw_ptx_outline *outline);

#endif
