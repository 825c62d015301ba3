#include "translate/ir.h"

#include <string.h>

enum { LONGEST_FORMAT = 1024 }; // with its numbers

void cw_ir_reset(cw_ir *ir)
{
    static const cw_value_info first[CW_FIRST_VALUE] = {
        [CW_UNDEFINED] = {.width = CW_B32},
        [CW_NEVER] = {.width = CW_BIT, .origin = CW_IS_CONSTANT},
        [CW_ALWAYS] = {.width = CW_BIT, .origin = CW_IS_CONSTANT, .number = 1},
        [CW_ZERO] = {.width = CW_B32, .origin = CW_IS_CONSTANT},
        [CW_ONES] = {.width = CW_B32, .origin = CW_IS_CONSTANT, .number = UINT32_MAX}};
    ir->values.count = ir->statements.count = ir->operands.count = ir->text.count = ir->reasons.count = 0;
    for (size_t i = 0; i < CW_FIRST_VALUE; i++)
        CW_PUSH(ir->arena, ir->values, first[i]);
}

// CW_PUSH without its call, as this is where the time goes.
#define PUSH(ir, vec, ...)                                                                                   \
    ((vec).count < (vec).capacity ? (void)((vec).items[(vec).count++] = (__VA_ARGS__))                       \
                                  : CW_PUSH((ir)->arena, vec, __VA_ARGS__))

cw_value cw_ir_value(cw_ir *ir, cw_width width)
{
    PUSH(ir, ir->values, (cw_value_info){.width = (uint8_t)width});
    return (cw_value)ir->values.count - 1;
}

// Makes room for `size` characters after the first `used`, and gives the place for them.
static char *room_for(cw_ir *ir, size_t used, size_t size)
{
    while (ir->text.capacity - used < size)
        ir->text.items = cw_grow(ir->arena, ir->text.items, ir->text.capacity, &ir->text.capacity, 1);
    return ir->text.items + used;
}

static char *put_number(char *at, int number)
{
    if (number < 0)
        *at++ = '-';
    return cw_put_digits(at, number < 0 ? -(unsigned)number : (unsigned)number, 10, 1);
}

static char add_operand(cw_ir *ir, char mark, cw_value value)
{
    PUSH(ir, ir->operands, value);
    if (mark == CW_MARK_OUTPUT)
        ir->values.items[value].statement = (uint32_t)ir->statements.count + 1;
    return mark;
}

void cw_ir_statement(cw_ir *ir, cw_statement_kind kind, cw_value guard, cw_value result, const char *format,
                     va_list args)
{
    cw_statement statement = {.text = (uint32_t)ir->text.count,
                              .operands = (uint32_t)ir->operands.count,
                              .kind = (uint8_t)kind,
                              .guard = guard};
    char *at = room_for(ir, ir->text.count, LONGEST_FORMAT);
    for (; *format; format++) {
        if (*format != '%') {
            *at++ = *format;
            continue;
        }
        char code = *++format;
        if (code == 's') {
            const char *text = va_arg(args, const char *);
            at =
                cw_put_text(room_for(ir, (size_t)(at - ir->text.items), strlen(text) + LONGEST_FORMAT), text);
        } else if (code == 'd') {
            at = put_number(at, va_arg(args, int));
        } else if (code == 'r' || code == 'o') {
            *at++ = add_operand(ir, CW_MARK_OUTPUT, code == 'r' ? result : va_arg(args, cw_value));
        } else if (code == 'v' || code == 'f') {
            *at++ = add_operand(ir, code == 'v' ? CW_MARK_INPUT : CW_MARK_FLOAT, va_arg(args, cw_value));
        } else if (code == 'V' || code == 'O') {
            const cw_value *list = va_arg(args, const cw_value *);
            for (unsigned i = 0, count = va_arg(args, unsigned); i < count; i++) {
                at = cw_put_text(at, i ? ", " : "");
                *at++ = add_operand(ir, code == 'V' ? CW_MARK_INPUT : CW_MARK_OUTPUT, list[i]);
            }
        } else {
            *at++ = code == 'q' ? CW_MARK_VOLATILE : '%';
        }
    }
    *at++ = '\0';
    ir->text.count = (size_t)(at - ir->text.items);
    ir->longest_text = CW_MAX(ir->longest_text, ir->text.count - statement.text);
    statement.operand_count = (uint8_t)(ir->operands.count - statement.operands);
    PUSH(ir, ir->statements, statement);
}
