// A kernel as PTX statements on values that are assigned once. A value remembers how it came about, so that a
// later instruction can be put together with the one that fed it.
#ifndef CW_TRANSLATE_IR_H
#define CW_TRANSLATE_IR_H

#include "base/str.h"

// An index into cw_ir.values. The first few are the same in every kernel.
typedef uint32_t cw_value;
enum { CW_UNDEFINED, CW_NEVER, CW_ALWAYS, CW_ZERO, CW_ONES, CW_FIRST_VALUE };

typedef enum { CW_BIT, CW_B16, CW_B32, CW_B64 } cw_width;

typedef enum {
    CW_IS_COMPUTED,
    CW_IS_CONSTANT,   // `number`
    CW_IS_PHI,        // one of several, by the way that control came; of block `a`, and slot `number`
    CW_IS_FORBIDDEN,  // the kernel is refused for reason `number` if the value is needed
    CW_IS_LOADED,     // by a guarded statement. `a`, if set, is the choice between it and the old value
    CW_IS_CHOICE,     // `b` if `a`, else `c`
    CW_IS_NOT,        // of the predicate `a`
    CW_IS_LOW,        // half of `a`
    CW_IS_HIGH,       //
    CW_IS_SIGN,       // `a` shifted right by 31
    CW_IS_SHIFTED,    // `a` shifted left by `number`
    CW_IS_FUNNELLED,  // the high half of {a, b} shifted left by `number`
    CW_IS_24_BITS,    // the low ones of something
    CW_IS_PARAMETER,  // the word at offset `number`
    CW_IS_CARRY,      // of sum `number`, whose second carry is `a`
    CW_IS_COMPARISON, // of `a` and `b` as the low halves of a longer one; `number` says which
    CW_IS_TURNS,      // the angle `a` over 2 pi
    CW_IS_LITERALS,   // the address of the kernel's literals
    CW_IS_LITERAL,    // the word at offset `a` plus `number` of the kernel's literals
    CW_IS_HANDLE,     // of the texture reference `a`
    CW_IS_AGREED,     // by all the threads of the mask `a`
    // Masks of the threads that run together (docs/internals/translator.md).
    CW_IS_SIDE,     // those of `a` that agree on a condition
    CW_IS_ACTIVE,   // those that happen to be here, of `a`; `b` is what __activemask() gave for them
    CW_IS_IF_WHOLE, // as computed if `a` is the whole warp; otherwise it becomes a copy of `b`
    CW_IS_COPY,     // of `b`
    CW_IS_GATHERED, // by WARPSYNC
    CW_IS_SAVED     // `a`, in a convergence barrier
} cw_derivation;

typedef struct {
    uint8_t width, origin;
    bool varies; // threads that run together may have different values
    bool needed;
    uint32_t statement; // its index plus 1, or 0
    cw_value a, b, c;
    uint64_t number;
} cw_value_info;

typedef enum {
    CW_PURE,
    CW_EFFECT,
    CW_SHARED_LOAD,
    CW_SHARED_STORE,   // anything that may write to shared memory
    CW_BLOCK_BARRIER,  // barrier 0, for all threads
    CW_PARTIAL_BARRIER // one that may pair with it
} cw_statement_kind;

// In the text of a statement, these bytes stand for its next operand.
enum { CW_MARK_OUTPUT = 1, CW_MARK_INPUT, CW_MARK_FLOAT, CW_MARK_VOLATILE, CW_LAST_MARK = CW_MARK_VOLATILE };

enum { CW_MOST_INPUTS = 36 }; // of a statement, with its outputs

typedef struct {
    uint32_t text, operands; // where they start in the pools of cw_ir
    uint8_t operand_count, kind;
    bool needed, quiet; // quiet: no other thread can see a difference if it is not volatile
    cw_value guard;
} cw_statement;

typedef struct {
    cw_arena *arena;
    CW_VEC(cw_value_info) values;
    CW_VEC(cw_statement) statements;
    CW_VEC(cw_value) operands;
    CW_VEC(char) text;
    size_t longest_text;
    cw_strings reasons;
} cw_ir;

// These two stand in for printf, which would take most of the time. They give the new end.
static inline char *cw_put_text(char *at, const char *text)
{
    while (*text)
        *at++ = *text++;
    return at;
}

static inline char *cw_put_digits(char *at, uint64_t number, unsigned base, int least)
{
    char digits[20];
    int count = 0;
    for (; number || count < least; number /= base)
        digits[count++] = "0123456789ABCDEF"[number % base];
    while (count)
        *at++ = digits[--count];
    return at;
}

// Empties it, and keeps its memory.
void cw_ir_reset(cw_ir *ir);
cw_value cw_ir_value(cw_ir *ir, cw_width width);
// Adds a statement. In the format, %s and %d are as in printf, %% is a per cent sign, and these take a value:
// %v an input, %f one that is a float, %o an output. %r is `result`, and %q is ".volatile" for a
// CW_SHARED_LOAD that is not quiet. %V and %O are lists of inputs and outputs, and take an array and its
// length.
void cw_ir_statement(cw_ir *ir, cw_statement_kind kind, cw_value guard, cw_value result, const char *format,
                     va_list args);

#endif
