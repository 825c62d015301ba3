// Marks the statements and values that the kernel's effects depend on. Nothing else is emitted, and only what
// is needed can refuse the kernel.
#include <string.h>

#include "translate/kernel.h"

typedef struct {
    cw_kernel *kernel;
    CW_VEC(cw_value) pending;
} pruner;

static void need(pruner *p, cw_value value)
{
    cw_value_info *info = &p->kernel->ir.values.items[value];
    if (!info->needed)
        CW_PUSH(p->kernel->arena, p->pending, value);
    info->needed = true;
}

static void need_guard(pruner *p, cw_value guard)
{
    const cw_value_info *info = &p->kernel->ir.values.items[guard];
    need(p, info->origin == CW_IS_NOT ? info->a : guard);
}

static void need_statement(pruner *p, size_t index)
{
    cw_ir *ir = &p->kernel->ir;
    cw_statement *statement = &ir->statements.items[index];
    if (statement->needed)
        return;
    statement->needed = true;
    need_guard(p, statement->guard);
    for (size_t i = 0; i < statement->operand_count; i++) {
        cw_value operand = ir->operands.items[statement->operands + i];
        if (ir->values.items[operand].statement != index + 1)
            need(p, operand);
    }
}

static void need_sources(pruner *p, const cw_value_info *value)
{
    cw_kernel *kernel = p->kernel;
    if (value->origin == CW_IS_FORBIDDEN)
        cw_refuse(kernel, "%s", kernel->ir.reasons.items[value->number]);
    if (value->origin == CW_IS_PHI)
        CW_EACH(source, kernel->blocks.items[value->a]->sources)
            need(p, (*source)->exit[value->number]);
    if (value->origin == CW_IS_CHOICE && kernel->ir.values.items[value->b].origin == CW_IS_LOADED)
        need(p, value->c);
    if (value->origin == CW_IS_COPY)
        need(p, value->b);
    kernel->uses_literals |= value->origin == CW_IS_LITERALS;
    if (value->statement)
        need_statement(p, value->statement - 1);
}

bool cw_prune(cw_kernel *kernel)
{
    pruner p = {.kernel = kernel};
    size_t moves = 0; // the most that the phis can cost
    for (size_t i = 0; i < kernel->ir.statements.count; i++)
        if (kernel->ir.statements.items[i].kind != CW_PURE)
            need_statement(&p, i);
    CW_EACH(block, kernel->blocks) {
        if (!(*block)->reached)
            continue;
        need(&p, (*block)->table_index);
        CW_EACH(edge, (*block)->edges)
            moves += edge->open && edge->to ? edge->to->phis.count : 0;
        CW_EACH(edge, (*block)->edges)
            if (edge->open && !(*block)->table_index)
                need_guard(&p, edge->condition);
    }
    if (!cw_spend(kernel, moves / 2))
        return false;
    while (p.pending.count)
        need_sources(&p, &kernel->ir.values.items[p.pending.items[--p.pending.count]]);
    return !kernel->refusal;
}

bool cw_is_hollow(const cw_kernel *kernel)
{
    static const char *const harmless[] = {"exit", "st.local", "call (\1), vprintf"};
    CW_EACH(statement, kernel->ir.statements) {
        const char *text = kernel->ir.text.items + statement->text;
        bool idle = !statement->needed || (statement->kind == CW_PURE && !strstr(text, "$$p"));
        for (size_t i = 0; !idle && i < CW_COUNT(harmless); i++)
            idle = cw_starts_with(text, harmless[i]);
        if (!idle)
            return false;
    }
    return kernel->parameters.count;
}
