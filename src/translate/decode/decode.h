// From the 128 bits of an instruction to its form and operands.
#ifndef CW_TRANSLATE_DECODE_DECODE_H
#define CW_TRANSLATE_DECODE_DECODE_H

#include "translate/decode/table.h"

enum { CW_INSTRUCTION_SIZE = 16 };
// The registers that read as 0 or as true, and ignore what is written to them.
enum { CW_RZ = 255, CW_URZ = 63, CW_PT = 7 };
// The choice of halves.
enum { CW_BOTH_HALVES, CW_FROM_FLOAT, CW_LOW_HALF_TWICE, CW_HIGH_HALF_TWICE };

typedef enum {
    CW_ARG_NONE,
    CW_ARG_REGISTER,
    CW_ARG_UNIFORM,
    CW_ARG_PREDICATE,
    CW_ARG_UNIFORM_PREDICATE,
    CW_ARG_BARRIER,
    CW_ARG_SPECIAL,
    CW_ARG_NUMBER,
    CW_ARG_TARGET,   // `value` is an offset in the section
    CW_ARG_CONSTANT, // as memory, in `bank`
    CW_ARG_MEMORY    // at register `number` plus `uniform` plus `value`
} cw_operand_kind;

typedef struct {
    uint8_t kind, number, uniform, bank;
    char sign; // '!', '-', '~' or 0
    bool absolute;
    uint8_t part;
    int64_t value;
} cw_operand;

typedef struct {
    const cw_form *form; // NULL if no row explains every bit
    uint64_t bits[2];
    uint32_t offset;
    cw_operand guard, operands[CW_MOST_OPERANDS];
} cw_instruction;

// Whether a predicate operand is always that.
static inline bool cw_is_fixed(const cw_operand *predicate, bool truth)
{
    return predicate->number == CW_PT && !predicate->sign == truth;
}

// An instruction that takes time counts itself in one of six scoreboards until it has its result, and in one
// until it has read its operands. Each of these gives a bit for each scoreboard.
static inline unsigned cw_counts_in(const cw_instruction *instruction)
{
    return (1U << (instruction->bits[1] >> 46 & 7) | 1U << (instruction->bits[1] >> 49 & 7)) & 0x3f;
}

static inline unsigned cw_waits_for(const cw_instruction *instruction)
{
    return instruction->bits[1] >> 52 & 0x3f;
}

void cw_decode(const cw_forms *forms, const uint8_t *code, uint32_t offset, cw_instruction *instruction);
// The value of a modifier; 0 if the form has none in that role.
unsigned cw_modifier_value(const cw_instruction *instruction, const cw_modifier *modifier);
// A decoded instruction in nvdisasm's syntax.
const char *cw_instruction_text(cw_arena *arena, const cw_instruction *instruction);

#endif
