// Writes a kernel as PTX. Names that the translation makes up start with "$$".
#include <string.h>

#include "translate/kernel.h"
#include "translate/module.h"
#include "translate/translate.h"

enum { WIDTHS = CW_B64 + 1, LONGEST_OPERAND = 24 };

typedef struct {
    const cw_kernel *kernel;
    const cw_value_info *values;
    cw_text *out;
    uint32_t *numbers; // of each value's register
    uint32_t counts[WIDTHS];
} writer;

// A phi has a second register, `incoming`, which the blocks before it set. Its own may be in use until then.
static char *put_value(char *at, const writer *w, cw_value value, bool as_float, bool incoming)
{
    static const char *const prefixes[] = {"%p", "%h", "%r", "%d"};
    value = w->values[value].origin == CW_IS_COPY ? w->values[value].b : value;
    const cw_value_info *info = &w->values[value];
    if (value != CW_UNDEFINED && info->origin != CW_IS_CONSTANT)
        return cw_put_digits(cw_put_text(at, prefixes[info->width]), w->numbers[value] + incoming, 10, 1);
    if (as_float)
        return cw_put_digits(cw_put_text(at, info->width == CW_B64 ? "0d" : "0f"), info->number, 16,
                             info->width == CW_B64 ? 16 : 8);
    return info->number < 256 ? cw_put_digits(at, info->number, 10, 1)
                              : cw_put_digits(cw_put_text(at, "0x"), info->number, 16, 1);
}

static char *put_guard(char *at, const writer *w, cw_value guard)
{
    bool opposite = w->values[guard].origin == CW_IS_NOT;
    *at++ = '\t';
    if (guard == CW_ALWAYS)
        return at;
    at = put_value(cw_put_text(at, opposite ? "@!" : "@"), w, opposite ? w->values[guard].a : guard, false,
                   false);
    *at++ = ' ';
    return at;
}

static void add_line(const writer *w, const char *line, char *end)
{
    end = cw_put_text(end, end[-1] == '}' && line[1] == '{' ? "\n" : ";\n");
    cw_text_add_bytes(w->out, line, (size_t)(end - line));
}

static void add_move(const writer *w, cw_value to, bool to_incoming, cw_value from, bool from_incoming)
{
    char line[4 * LONGEST_OPERAND];
    char *at = cw_put_text(line, w->values[to].width == CW_BIT ? "\tmov.pred " : "\tmov.b32 ");
    at = cw_put_text(put_value(at, w, to, false, to_incoming), ", ");
    add_line(w, line, put_value(at, w, from, false, from_incoming));
}

// What a guarded statement does not set keeps the register's old value, if anybody wants that.
static void add_old_values(const writer *w, size_t index)
{
    const cw_ir *ir = &w->kernel->ir;
    const cw_statement *statement = &ir->statements.items[index];
    for (size_t i = 0; i < statement->operand_count; i++) {
        cw_value output = ir->operands.items[statement->operands + i];
        const cw_value_info *info = &w->values[output];
        if (info->statement == index + 1 && info->origin == CW_IS_LOADED && info->a &&
            w->values[info->a].needed)
            add_move(w, output, false, w->values[info->a].c, false);
    }
}

static void add_statement(const writer *w, size_t index, char *line)
{
    const cw_ir *ir = &w->kernel->ir;
    const cw_statement *statement = &ir->statements.items[index];
    const cw_value *operand = ir->operands.items + statement->operands;
    if (statement->guard != CW_ALWAYS)
        add_old_values(w, index);
    char *at = put_guard(line, w, statement->guard);
    for (const char *text = ir->text.items + statement->text; *text; text++) {
        if (*text > CW_LAST_MARK)
            *at++ = *text;
        else if (*text != CW_MARK_VOLATILE)
            at = put_value(at, w, *operand++, *text == CW_MARK_FLOAT, false);
        else if (statement->kind == CW_SHARED_LOAD && !statement->quiet)
            at = cw_put_text(at, w->kernel->releases ? ".acquire.cta" : ".volatile");
    }
    add_line(w, line, at);
}

static bool is_needed_phi(const writer *w, const cw_phi *phi)
{
    return w->values[phi->value].needed && w->values[phi->value].origin == CW_IS_PHI;
}

static void add_jump(const writer *w, cw_value condition, const cw_basic_block *to)
{
    char line[4 * LONGEST_OPERAND], *at = put_guard(line, w, condition);
    add_line(w, line,
             to ? cw_put_digits(cw_put_text(at, "bra $$b"), to->number, 10, 1) : cw_put_text(at, "trap"));
}

static void add_table_jump(const writer *w, const cw_basic_block *block)
{
    cw_text_addf(w->out, "$$table%d: .branchtargets ", (int)block->number);
    for (size_t i = 0; i + 1 < block->edges.count; i++)
        cw_text_addf(w->out, "%s$$b%d", i ? ", " : "", (int)block->edges.items[i].to->number);
    cw_text_addf(w->out, ";\n\tbrx.idx %%r%u, $$table%d;\n", w->numbers[block->table_index],
                 (int)block->number);
}

// A phi is set on every way to it, to 0 where the old code left its register unset. ptxas takes an unset
// register to hold whatever suits it, and has been seen to drop a later way's value for that.
static void add_edges(const writer *w, const cw_basic_block *block, const cw_basic_block *next)
{
    const cw_edge *last = NULL;
    CW_EACH(edge, block->edges) {
        last = edge->open ? edge : last;
        if (edge->open && edge->to)
            CW_EACH(phi, edge->to->phis)
                if (is_needed_phi(w, phi))
                    add_move(w, phi->value, true, block->exit[phi->slot], false);
    }
    if (block->table_index) {
        add_table_jump(w, block);
        return;
    }
    // Threads for which no condition holds have met a trap or an exit.
    CW_EACH(edge, block->edges)
        if (edge->open && (edge != last || !next || edge->to != next))
            add_jump(w, edge == last ? CW_ALWAYS : edge->condition, edge->to);
}

static void add_block(const writer *w, const cw_basic_block *block, const cw_basic_block *next, char *line)
{
    cw_text_add_bytes(
        w->out, line,
        (size_t)(cw_put_text(cw_put_digits(cw_put_text(line, "$$b"), block->number, 10, 1), ":\n") - line));
    CW_EACH(phi, block->phis)
        if (is_needed_phi(w, phi))
            add_move(w, phi->value, false, phi->value, true);
    for (size_t i = block->first_statement; i < block->end_statement; i++)
        if (w->kernel->ir.statements.items[i].needed)
            add_statement(w, i, line);
    add_edges(w, block, next);
}

static void number_registers(writer *w)
{
    const cw_ir *ir = &w->kernel->ir;
    w->numbers = cw_alloc(w->kernel->arena, ir->values.count * sizeof *w->numbers);
    for (size_t i = CW_FIRST_VALUE; i < ir->values.count; i++) {
        const cw_value_info *info = &w->values[i];
        if (info->origin == CW_IS_CONSTANT ||
            !(info->needed || (info->statement && ir->statements.items[info->statement - 1].needed)))
            continue;
        w->numbers[i] = w->counts[info->width];
        w->counts[info->width] += 1 + (info->origin == CW_IS_PHI);
    }
}

static void add_cluster(const cw_part *attributes, cw_text *out)
{
    static const struct {
        cw_attribute attribute;
        const char *directive;
        size_t count;
    } kinds[] = {{CW_ATTRIBUTE_EXPLICIT_CLUSTER, ".explicitcluster", 0},
                 {CW_ATTRIBUTE_CLUSTER, ".reqnctapercluster", 3},
                 {CW_ATTRIBUTE_LARGEST_CLUSTER, ".maxclusterrank", 1}};
    for (size_t i = 0; i < CW_COUNT(kinds); i++) {
        cw_slice value;
        if (!cw_next_attribute(attributes, kinds[i].attribute, &(uint64_t){0}, &value))
            continue;
        cw_text_add(out, kinds[i].directive);
        for (size_t k = 0; k < kinds[i].count; k++)
            cw_text_addf(out, "%s %u", k ? "," : "", cw_attribute_word(value, k));
        cw_text_add(out, "\n");
    }
}

static void add_signature(const cw_kernel *kernel, cw_text *out)
{
    cw_text_addf(out, "\n.visible .entry %s(", kernel->symbol->name);
    CW_EACH(parameter, kernel->parameters) {
        int number = (int)(parameter - kernel->parameters.items);
        cw_text_addf(out, "%s\n\t.param .align %u .b8 $$p%d[%u]", number ? "," : "", parameter->alignment,
                     number, parameter->size);
    }
    cw_text_addf(out, ")\n.%s %u, %u, %u\n", kernel->threads_required ? "reqntid" : "maxntid",
                 kernel->threads[0], kernel->threads[1], kernel->threads[2]);
    cw_text_addf(out, "%s.maxnreg %u\n", kernel->most_registers ? "" : CW_FOR_LINKERS,
                 kernel->most_registers ? kernel->most_registers : kernel->usual_registers);
    add_cluster(kernel->symbol->part->attributes, out);
}

void cw_emit_stub(const cw_kernel *kernel, cw_text *ptx)
{
    if (kernel->refusal) // perhaps for its signature
        cw_text_addf(ptx, "\n.visible .entry %s()\n", kernel->symbol->name);
    else
        add_signature(kernel, ptx);
    cw_text_add(ptx, "{\n\ttrap;\n}\n");
}

// Toolkits know such launches from CUDA 11.8 on.
static bool may_start_early(const cw_kernel *kernel)
{
    int target = kernel->unit->object.virtual_sm;
    cw_slice toolkit;
    return target >= CW_VOLTA && target < CW_HOPPER &&
           cw_next_attribute(kernel->symbol->part->attributes, CW_ATTRIBUTE_TOOLKIT, &(uint64_t){0},
                             &toolkit) &&
           cw_attribute_word(toolkit, 0) >= 118;
}

static void add_head(const writer *w)
{
    static const char *const declarations[] = {".pred %p", ".b16 %h", ".b32 %r", ".b64 %d"};
    const cw_kernel *kernel = w->kernel;
    const cw_part *code = kernel->symbol->part, *shared = code->shared;
    cw_text *out = w->out;
    if (kernel->uses_literals) {
        cw_text_addf(out, "\n.global .align 16 .b8 $$literals%d[%u]", kernel->number,
                     (unsigned)code->literals->size);
        cw_emit_bytes(out, code->literals->bytes, code->literals->size);
    }
    add_signature(kernel, out);
    cw_text_add(out, "{\n");
    for (size_t width = 0; width < WIDTHS; width++)
        if (w->counts[width])
            cw_text_addf(out, "\t.reg %s<%u>;\n", declarations[width], w->counts[width]);
    if (kernel->shared_size)
        cw_text_addf(out, "\t.shared .align %u .b8 $$shared[%u];\n", CW_MAX(cw_alignment(shared, 0), 16U),
                     kernel->shared_size);
    if (kernel->stack)
        cw_text_addf(out, "\t.local .align 16 .b8 $$stack[%u];\n", kernel->stack);
    if (may_start_early(kernel))
        cw_text_add(out, CW_FOR_SM_90 "\tgriddepcontrol.wait;\n");
}

void cw_emit_kernel(const cw_kernel *kernel, cw_text *ptx)
{
    writer w = {.kernel = kernel, .values = kernel->ir.values.items, .out = ptx};
    char *line = cw_alloc(kernel->arena, kernel->ir.longest_text + LONGEST_OPERAND * (CW_MOST_INPUTS + 4));
    number_registers(&w);
    add_head(&w);
    const cw_basic_block *pending = NULL;
    CW_EACH(block, kernel->blocks) {
        if ((*block)->reached && pending)
            add_block(&w, pending, *block, line);
        pending = (*block)->reached ? *block : pending;
    }
    if (pending)
        add_block(&w, pending, NULL, line);
    cw_text_add(ptx, "}\n");
}
