// Listings, for comparing the decoder with nvdisasm. Operands that it leaves out or spells as names are
// printed all the same.
#include <inttypes.h>
#include <string.h>

#include "translate/decode/decode.h"

static void add_numbered(cw_text *text, const char *prefix, unsigned number, unsigned last, char last_name)
{
    if (number == last)
        cw_text_addf(text, "%s%c", prefix, last_name);
    else
        cw_text_addf(text, "%s%u", prefix, number);
}

static void add_signed(cw_text *text, int64_t value)
{
    cw_text_addf(text, "%s0x%" PRIx64, value < 0 ? "-" : "", (uint64_t)(value < 0 ? -value : value));
}

static void add_address(cw_text *text, const cw_instruction *instruction, const cw_operand *operand)
{
    bool is_long = instruction->form->operands[operand - instruction->operands].letter != 'S';
    static const char *const strides[] = {"", ".X4", ".X8", ".X16"};
    const cw_modifier *const *roles = instruction->form->by_role;
    bool uniform = operand->uniform != CW_URZ && !cw_modifier_value(instruction, roles[CW_MOD_DESCRIPTOR]);
    cw_text sum = {.arena = text->arena};
    if (operand->number != CW_RZ) {
        cw_text_addf(&sum, "R%u%s", operand->number,
                     strides[cw_modifier_value(instruction, roles[CW_MOD_STRIDE])]);
        if (roles[CW_MOD_WIDE] && is_long)
            cw_text_add(&sum, cw_modifier_value(instruction, roles[CW_MOD_WIDE]) ? ".64" : ".U32");
    }
    if (uniform)
        cw_text_add_item(&sum, "+", cw_format(text->arena, "UR%u", operand->uniform));
    if (operand->value || !sum.size) {
        cw_text_add_item(&sum, "+", "");
        add_signed(&sum, operand->value);
    }
    cw_text_addf(text, "[%s]", sum.data);
}

static void add_source(cw_text *text, const cw_instruction *instruction, const cw_operand *operand)
{
    switch (operand->kind) {
    case CW_ARG_REGISTER:
        add_numbered(text, "R", operand->number, CW_RZ, 'Z');
        break;
    case CW_ARG_UNIFORM:
        add_numbered(text, "UR", operand->number, CW_URZ, 'Z');
        break;
    case CW_ARG_PREDICATE:
    case CW_ARG_UNIFORM_PREDICATE:
        add_numbered(text, operand->kind == CW_ARG_PREDICATE ? "P" : "UP", operand->number, CW_PT, 'T');
        break;
    case CW_ARG_BARRIER:
        cw_text_addf(text, "B%u", operand->number);
        break;
    case CW_ARG_SPECIAL:
        cw_text_addf(text, "SR%u", operand->number);
        break;
    case CW_ARG_CONSTANT:
        cw_text_addf(text, "c[0x%x]", operand->bank);
        add_address(text, instruction, operand);
        break;
    case CW_ARG_MEMORY:
        add_address(text, instruction, operand);
        break;
    default:
        add_signed(text, operand->value);
    }
}

static void add_operand(cw_text *text, const cw_instruction *instruction, const cw_operand *operand,
                        char part)
{
    static const char *const halves[] = {"", ".F32", ".H0_H0", ".H1_H1"};
    const char *bar = operand->absolute ? "|" : "";
    cw_text_addf(text, "%.1s%s", &operand->sign, bar);
    add_source(text, instruction, operand);
    cw_text_add(text, bar);
    if (part == 'h')
        cw_text_add(text, halves[operand->part]);
    else if (operand->part)
        cw_text_addf(text, ".%u", operand->part);
}

const char *cw_instruction_text(cw_arena *arena, const cw_instruction *instruction)
{
    const cw_form *form = instruction->form;
    cw_text text = {.arena = arena};
    if (!cw_is_fixed(&instruction->guard, true)) {
        cw_text_add(&text, "@");
        add_operand(&text, instruction, &instruction->guard, 0);
        cw_text_add(&text, " ");
    }
    cw_text_add_bytes(&text, form->name, strcspn(form->name, "/"));
    CW_EACH(modifier, form->modifiers) {
        const char *name = (*modifier)->choices[cw_modifier_value(instruction, *modifier)].sass;
        if (*name)
            cw_text_add_item(&text, ".", name);
    }
    const char *separator = " ";
    for (size_t i = 0; i < form->operand_count; i++) {
        if (form->operands[i].optional && cw_is_fixed(&instruction->operands[i], true))
            continue;
        cw_text_add(&text, separator);
        add_operand(&text, instruction, &instruction->operands[i], form->operands[i].part);
        separator = ", ";
    }
    return text.data;
}
