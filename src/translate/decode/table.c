#include "translate/decode/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/version.h"
#include "data/table.h"

extern const char cw_data_instructions[];

enum { FORM, OPERATION, OPCODE, SHAPES, SM, FIELDS, OPERANDS };

typedef struct {
    cw_arena *arena;
    int sm;
    cw_map macros;    // "$name" to its fields
    cw_map modifiers; // a field's text to its cw_modifier, as most serve many rows
} reader;

static size_t index_of(cw_slice word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cw_slice_is(word, words[i]))
            return i;
    abort(); // the table is part of the program, and every test reads it
}

static void read_run(const char **text, uint8_t *at, uint8_t *count)
{
    char *end;
    unsigned long first = strtoul(*text, &end, 10), last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
    *at = (uint8_t)first;
    *count = end > *text ? (uint8_t)(last - first + 1) : 0;
    *text = end;
}

static cw_bit_range read_range(const char **text)
{
    cw_bit_range range = {0};
    read_run(text, &range.at, &range.count);
    if (**text == '+') {
        ++*text;
        read_run(text, &range.next_at, &range.next_count);
    }
    return range;
}

static void read_choices(cw_arena *arena, const char *list, cw_choice *choices)
{
    int value = 0;
    for (cw_slice rest = cw_slice_of(list), item; cw_next_piece(&rest, ',', &item); value++) {
        cw_slice number, sass;
        if (item.data[strspn(item.data, "0123456789")] == ':' && cw_next_piece(&item, ':', &number))
            value = cw_slice_number(number);
        cw_next_piece(&item, '>', &sass);
        choices[value].sass = cw_slice_dup(arena, sass);
        const char *ptx = item.data ? cw_slice_dup(arena, item) : cw_lower(arena, choices[value].sass);
        choices[value].ptx = *ptx ? cw_format(arena, ".%s", ptx) : "";
    }
}

static const cw_modifier *read_modifier(reader *r, const char *field)
{
    static const char *const roles[] = {"mode", "type",    "from",  "second", "signed", "wide",       "high",
                                        "wrap", "compare", "logic", "round",  "ftz",    "sat",        "relu",
                                        "nan",  "size",    "order", "cache",  "stride", "descriptor", "hint"};
    cw_modifier *modifier = cw_map_get(&r->modifiers, field);
    if (modifier)
        return modifier;
    modifier = CW_NEW(r->arena, cw_modifier);
    const char *text = strchr(field, '@');
    modifier->role = index_of((cw_slice){field, (size_t)(text++ - field)}, roles, CW_COUNT(roles));
    modifier->bits = read_range(&text);
    read_choices(r->arena, text + 1, modifier->choices);
    cw_map_put(r->arena, &r->modifiers, field, modifier);
    return modifier;
}

static void read_fixed(const char *field, cw_form *form)
{
    cw_bit_range range = read_range(&field);
    unsigned long value = strtoul(field + 1, NULL, 10);
    for (unsigned bit = range.at; bit < range.at + range.count; bit++, value >>= 1) {
        form->fixed_mask[bit / 64] |= (uint64_t)1 << bit % 64;
        form->fixed[bit / 64] |= (uint64_t)(value & 1) << bit % 64;
    }
}

static void read_fields(reader *r, const char *fields, cw_form *form)
{
    cw_strings words = cw_split(r->arena, fields ? fields : "", ' ');
    CW_EACH(word, words) {
        if (**word == '$') {
            read_fields(r, cw_map_get(&r->macros, *word), form);
        } else if (cw_equal(*word, "uniform")) {
            form->uniform = true;
        } else if (strchr(*word, '@')) {
            const cw_modifier *modifier = read_modifier(r, *word);
            CW_PUSH(r->arena, form->modifiers, modifier);
            form->by_role[modifier->role] = modifier;
        } else {
            read_fixed(*word, form);
        }
    }
}

static cw_operand_form read_operand(const char *text, int sm)
{
    cw_operand_form operand = {0};
    if (*text == '!' || *text == '-' || *text == '~')
        operand.sign = *text++;
    operand.absolute = *text == '|';
    text += operand.absolute;
    operand.letter = *text++;
    operand.bits = read_range(&text);
    if (!operand.bits.count && (operand.letter == 'T' || operand.letter == 'J'))
        operand.bits = sm >= CW_HOPPER ? (cw_bit_range){16, 8, 34, 48} : (cw_bit_range){34, 48, 0, 0};
    operand.optional = *text == '?';
    if (!operand.optional)
        operand.part = *text;
    return operand;
}

static cw_form *read_form(reader *r, const cw_table *row)
{
#define NAME(name) #name,
    static const char *const operations[] = {CW_OPERATIONS(NAME)};
    cw_form *form = CW_NEW(r->arena, cw_form);
    form->name = cw_table_text(r->arena, row, FORM);
    form->operation = index_of(row->cells[OPERATION], operations, CW_COUNT(operations));
    for (size_t i = 0; i < row->cells[SHAPES].size; i++)
        form->shapes |= (uint8_t)(1 << (row->cells[SHAPES].data[i] - '0'));
    read_fields(r, cw_table_text(r->arena, row, FIELDS), form);
    for (cw_slice rest = row->cells[OPERANDS], word; cw_next_piece(&rest, ' ', &word);)
        form->operands[form->operand_count++] = read_operand(cw_slice_dup(r->arena, word), r->sm);
    return form;
}

static bool holds_for(cw_slice range, int sm)
{
    cw_slice first;
    return sm == CW_UNKNOWN || !cw_next_piece(&range, '-', &first) ||
           (sm >= cw_slice_number(first) && sm <= cw_slice_number(range));
}

const cw_forms *cw_forms_for(cw_arena *arena, int sm)
{
    reader r = {.arena = arena, .sm = sm};
    cw_forms *forms = CW_NEW(arena, cw_forms);
    for (cw_table row = cw_table_open(cw_data_instructions); cw_table_next(&row);) {
        if (!holds_for(row.cells[SM], sm))
            continue;
        if (row.cells[FORM].data[0] == '$') {
            cw_map_put(arena, &r.macros, cw_table_text(arena, &row, FORM),
                       cw_table_text(arena, &row, FIELDS));
            continue;
        }
        cw_form **end = &forms->by_opcode[strtoul(row.cells[OPCODE].data, NULL, 16)];
        while (*end)
            end = &(*end)->next;
        *end = read_form(&r, &row);
    }
    return forms;
}
