// Sets the conditions of the edges that flow.c gave a block.
#include "translate/lift/lifter.h"
#include "translate/module.h"

enum { FIRST_ARGUMENT = 4, MOST_ARGUMENTS = 5 };

// These instructions have a predicate of their own beside the guard.
static void narrow_guard(cw_lifter *l)
{
    l->guard = cw_and(l, l->guard, cw_truth(l, &l->arg[0]));
}

static void end_unless_guarded(cw_lifter *l)
{
    if (l->guard == CW_ALWAYS)
        CW_LAST(l->block->edges).condition = CW_NEVER;
}

void cw_lift_branch(cw_lifter *l)
{
    narrow_guard(l);
    l->block->edges.items[0].condition = l->guard;
}

// Ends a loop in which the threads take turns at the uniform registers. Here all have theirs in the first
// round.
void cw_lift_next_turn(cw_lifter *l)
{
    cw_lift_branch(l);
}

// BRA.U is taken only if all that run together want it, so it never splits them. Threads that may be apart
// anyway decide alone.
void cw_lift_branch_together(cw_lifter *l)
{
    narrow_guard(l);
    cw_value condition = l->guard;
    if (!cw_is(l, condition, CW_IS_CONSTANT)) {
        cw_value all = cw_compute(l, CW_BIT, "vote.sync.all.pred %r, %v, %v", condition, CW_ONES);
        condition = cw_tag(l, all, CW_IS_IF_WHOLE, l->slots[CW_SLOT_GROUP], condition, 0);
    }
    l->block->edges.items[0].condition = condition;
}

// The compiler writes both a fast way for threads that are together and one that is right in any case. Only
// that one still names the mask. BRA.DIV leads to it, and BRA.CONV past it. The guard of either is part of
// that test.
void cw_lift_diverge(cw_lifter *l)
{
    l->block->edges.items[0].condition = CW_ALWAYS;
}

void cw_lift_exit(cw_lifter *l)
{
    narrow_guard(l);
    cw_perform(l, CW_EFFECT, "exit");
    end_unless_guarded(l);
}

void cw_lift_trap(cw_lifter *l)
{
    cw_perform(l, CW_EFFECT, "trap");
    end_unless_guarded(l);
}

void cw_lift_own_address(cw_lifter *l)
{
    uint32_t offset = l->arg[1].kind == CW_ARG_TARGET ? (uint32_t)l->arg[1].value : l->instruction->offset;
    cw_write(l, &l->arg[0], cw_number64(l, l->block->code->part->address + offset));
}

// An indirect jump goes to `pointer` plus `base`.
typedef struct {
    cw_value pointer;
    uint32_t base;
    cw_value matched; // one of the places that were tried
} destination;

static destination destination_of(cw_lifter *l)
{
    const cw_operand *target = &l->arg[2];
    uint32_t base =
        target->kind == CW_ARG_TARGET ? l->block->code->part->address + (uint32_t)target->value : 0;
    return (destination){cw_word(l, &l->arg[1], 0), base, CW_NEVER};
}

static cw_value try_place(cw_lifter *l, destination *to, uint32_t address)
{
    cw_value equal, wanted = cw_number(l, address - to->base);
    if (cw_is(l, to->pointer, CW_IS_CONSTANT))
        equal = cw_same(l, to->pointer, wanted) ? CW_ALWAYS : CW_NEVER;
    else
        equal = cw_compute(l, CW_BIT, "setp.eq.u32 %r, %v, %v", to->pointer, wanted);
    to->matched = cw_or(l, to->matched, equal);
    return cw_and(l, l->guard, equal);
}

static void try_edges(cw_lifter *l, destination *to)
{
    CW_EACH(edge, l->block->edges)
        if (edge->address)
            edge->condition = try_place(l, to, edge->address);
}

static void trap_unless_matched(cw_lifter *l, const destination *to)
{
    if (to->matched == CW_NEVER)
        cw_unsupported(l, "to go to an unknown place");
    cw_trap_if(l, cw_not(l, to->matched));
}

// Whether the pointer is a word of a table that lists the block's edges in their order.
static bool is_table_jump(const cw_lifter *l, const destination *to)
{
    const cw_part *literals = l->kernel->symbol->part->literals;
    uint64_t start = cw_info(l, to->pointer)->number;
    size_t count = l->block->edges.count - 1;
    if (!cw_is(l, to->pointer, CW_IS_LITERAL) || l->guard != CW_ALWAYS || l->kernel->refusal || !count ||
        start + 4 * count > literals->size)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!l->block->edges.items[i].to ||
            cw_le32(literals->bytes + start + 4 * i) + to->base != l->block->edges.items[i].address)
            return false;
    return true;
}

void cw_lift_jump(cw_lifter *l)
{
    narrow_guard(l);
    destination to = destination_of(l);
    if (is_table_jump(l, &to)) {
        cw_value index = cw_compute(l, CW_B32, "shr.u32 %r, %v, 2", cw_info(l, to.pointer)->a);
        for (size_t i = 0; i + 1 < l->block->edges.count; i++)
            l->block->edges.items[i].condition =
                cw_compute(l, CW_BIT, "setp.eq.u32 %r, %v, %d", index, (int)i);
        cw_trap_if(l, cw_compute(l, CW_BIT, "setp.ge.u32 %r, %v, %d", index, (int)l->block->edges.count - 1));
        l->block->table_index = index;
    } else {
        try_edges(l, &to);
        trap_unless_matched(l, &to);
    }
    end_unless_guarded(l);
}

void cw_lift_return(cw_lifter *l)
{
    narrow_guard(l);
    destination to = destination_of(l);
    try_edges(l, &to);
    trap_unless_matched(l, &to);
    end_unless_guarded(l);
}

// Arguments start at R4, and a pair at an even register. The result comes in R4.
static void call_import(cw_lifter *l, const cw_symbol *function)
{
    const cw_driver_function *import = cw_driver_function_named(function->name);
    if (!import) {
        cw_refuse(l->kernel, "it calls %.200s, which is not in its module", function->name);
        return;
    }
    cw_value values[MOST_ARGUMENTS + 1] = {0}, *arguments = values + !!import->result;
    cw_operand next = {.kind = CW_ARG_REGISTER, .number = FIRST_ARGUMENT}, result = next;
    cw_text format = {.arena = l->kernel->arena};
    cw_text_addf(&format, "call %s%s, (", import->result ? "(%o), " : "", import->name);
    for (size_t count = 0; import->arguments[count]; count++) {
        cw_text_add(&format, import->arguments[count + 1] ? "%v, " : "%v)");
        bool wide = import->arguments[count] == 64;
        next.number += wide && next.number % 2;
        arguments[count] = cw_in_register(l, wide ? cw_word64(l, &next) : cw_word(l, &next, 0));
        next.number += 1 + wide;
    }
    if (import->result)
        values[0] = cw_output(l, import->result == 64 ? CW_B64 : CW_B32, true);
    cw_perform(l, CW_EFFECT, format.data, values[0], values[1], values[2], values[3], values[4]);
    if (import->result)
        cw_write(l, &result, values[0]);
}

// Where calls may nest without end, each checks that the next frame fits, as the machine would.
static void check_stack(cw_lifter *l)
{
    if (!l->kernel->recursive || l->block->edges.count < 2)
        return;
    cw_value room =
        cw_compute(l, CW_B32, "sub.s32 %r, %v, %v", cw_slot(l, CW_SLOT_REGISTERS + 1), cw_stack_bottom(l));
    cw_trap_if(
        l, cw_compute(l, CW_BIT, "setp.lt.s32 %r, %v, %d", room, (int)l->kernel->unit->object.largest_frame));
}

static void call_indirectly(cw_lifter *l)
{
    destination to = destination_of(l);
    cw_value guard = l->guard;
    bool imported = false;
    try_edges(l, &to);
    CW_EACH(function, l->kernel->unit->object.pointed_to) {
        if (to.base || !cw_spend(l->kernel, 1) || (*function)->kind != CW_SYMBOL_IMPORT)
            continue;
        l->guard = try_place(l, &to, (*function)->address);
        if (l->guard != CW_NEVER)
            call_import(l, *function);
        imported |= l->guard != CW_NEVER;
        l->guard = guard;
    }
    trap_unless_matched(l, &to);
    if (!imported)
        end_unless_guarded(l);
}

void cw_lift_call(cw_lifter *l)
{
    const cw_relocation *relocation = l->relocation;
    narrow_guard(l);
    check_stack(l);
    l->relocation_used = relocation && relocation->kind == CW_CALL_ADDRESS && !relocation->addend &&
                         l->arg[1].kind == CW_ARG_NUMBER && !l->arg[1].value;
    if (l->arg[1].kind == CW_ARG_REGISTER)
        call_indirectly(l);
    else if (l->block->edges.count > 1)
        l->block->edges.items[0].condition = l->guard;
    else if (l->relocation_used && relocation->symbol->kind == CW_SYMBOL_IMPORT)
        call_import(l, relocation->symbol);
    else
        cw_unsupported(l, "to go to an unknown place");
}
