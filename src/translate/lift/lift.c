// Runs through the blocks with a value in each slot, and lets each instruction add its statements. A loop is
// first taken to change nothing. Each slot in which its end proves that wrong gets a phi, and all is done
// again.
#include <string.h>

#include "translate/lift/lifter.h"

enum { MOST_HOPEFUL_ROUNDS = 8, LEAST_REGISTERS = 16, STACK_ALIGNMENT = 16 };
enum { MOST_VALUES = 4000000, MOST_TEXT = 128 << 20 };
// For a kernel whose depth of calls is unknown. The driver's own default is half of this.
enum { STACK_RESERVE = 2048 };

static void check_modifiers(cw_lifter *l)
{
    CW_EACH(item, l->instruction->form->modifiers) {
        const cw_modifier *modifier = *item;
        if (modifier->role != CW_MOD_HINT && !(l->asked >> modifier->role & 1) &&
            cw_modifier_value(l->instruction, modifier))
            cw_unsupported(l, "with an unknown combination of modifiers");
    }
}

static void refuse_unknown(cw_lifter *l)
{
    static const struct {
        unsigned first, last;
        const char *what;
    } kinds[] = {{0x036, 0x036, "the tensor cores of sm_70"},
                 {0x160, 0x170, "an unsupported kind of texture access"},
                 {0x194, 0x1a0, "surfaces"},
                 {0x1a5, 0x1a5, "multicast memory"},
                 {0x1f0, 0x1f3, "sm_90a's own matrix products"},
                 {0x1c5, 0x1c5, "sm_90a's own matrix products"},
                 {0x1c8, 0x1c8, "sm_90a's own allocation of registers"}};
    const cw_instruction *instruction = l->instruction;
    unsigned opcode = instruction->bits[0] % CW_OPCODES;
    for (size_t i = 0; i < CW_COUNT(kinds); i++)
        if (opcode >= kinds[i].first && opcode <= kinds[i].last)
            cw_refuse(l->kernel, "it uses %s", kinds[i].what);
    cw_refuse(l->kernel, "it has the unknown instruction 0x%016llx%016llx",
              (unsigned long long)instruction->bits[1], (unsigned long long)instruction->bits[0]);
}

static void lift_instruction(cw_lifter *l, const cw_instruction *instruction)
{
#define FUNCTION(name) cw_lift_##name,
    static void (*const operations[])(cw_lifter *) = {CW_OPERATIONS(FUNCTION)};
    l->instruction = instruction;
    if (!instruction->form) {
        refuse_unknown(l);
        return;
    }
    l->arg = instruction->operands;
    l->guard = CW_ALWAYS;
    if (l->copy_scoreboards)
        cw_follow_scoreboards(l);
    l->guard = cw_truth(l, &instruction->guard);
    if (l->guard == CW_NEVER)
        return;
    l->asked = 0;
    l->first_statement = l->ir->statements.count;
    l->relocation = cw_relocation_at(l->block->code->part, instruction->offset, CW_INSTRUCTION_SIZE);
    l->relocation_used = false;
    operations[instruction->form->operation](l);
    check_modifiers(l);
    if (l->relocation && !l->relocation_used)
        cw_unsupported(l, "with an unknown kind of relocation");
}

static cw_value *new_slots(cw_lifter *l)
{
    return cw_alloc(l->kernel->arena, l->slot_count * sizeof(cw_value));
}

static void add_phi(cw_lifter *l, cw_basic_block *block, unsigned slot)
{
    cw_value phi = cw_ir_value(l->ir, slot <= CW_SLOT_BARRIER_VOTE ? CW_BIT : CW_B32);
    l->slots[slot] = cw_tag(l, phi, CW_IS_PHI, (cw_value)block->number, 0, slot);
    CW_PUSH(l->kernel->arena, block->phis, (cw_phi){phi, slot});
}

// So far the block's sources are those that come before it.
static void merge_sources(cw_lifter *l, cw_basic_block *block)
{
    size_t size = l->slot_count * sizeof(cw_value);
    if (block->sources.count) {
        memcpy(l->slots, block->sources.items[0]->exit, size);
    } else {
        memset(l->slots, 0, size);
        l->slots[CW_SLOT_GROUP] = CW_ONES;
    }
    cw_value first_phi = (cw_value)l->ir->values.count;
    for (size_t i = 1; i < block->sources.count; i++) {
        const cw_value *other = block->sources.items[i]->exit;
        for (unsigned slot = 0; slot < l->slot_count; slot++)
            if (l->slots[slot] != other[slot] && l->slots[slot] < first_phi &&
                !cw_same(l, l->slots[slot], other[slot]))
                add_phi(l, block, slot);
    }
    for (unsigned slot = 0; block->changing && slot < l->slot_count; slot++)
        if (block->changing[slot] && l->slots[slot] < first_phi)
            add_phi(l, block, slot);
    if (block->entry)
        memcpy(block->entry, l->slots, size);
}

static void expect_any_change(cw_lifter *l, cw_basic_block *head)
{
    head->reached_from_behind = true;
    memset(head->changing, true, l->slot_count);
}

// Whether the head of the loop allows for what the block at hand brings to it.
static bool closes_loop(cw_lifter *l, cw_basic_block *head)
{
    if (!head->reached) {
        expect_any_change(l, head);
        return false;
    }
    bool closes = true;
    for (size_t slot = 0; slot < l->slot_count; slot++) {
        if (head->entry[slot] != l->slots[slot] && !head->changing[slot] &&
            !cw_same(l, head->entry[slot], l->slots[slot])) {
            head->changing[slot] = true;
            closes = false;
        }
    }
    return closes;
}

static bool leave_block(cw_lifter *l, cw_basic_block *block)
{
    bool settled = true, taken = false;
    CW_EACH(edge, block->edges) {
        edge->open = !taken && edge->condition != CW_NEVER;
        taken |= edge->condition == CW_ALWAYS;
        if (edge->open && !taken && !cw_is(l, edge->condition, CW_IS_IF_WHOLE))
            l->slots[CW_SLOT_GROUP] = cw_side(l, l->slots[CW_SLOT_GROUP], edge->condition);
    }
    block->group = l->slots[CW_SLOT_GROUP];
    block->end_statement = l->ir->statements.count;
    CW_EACH(edge, block->edges) {
        cw_basic_block *to = edge->to;
        if (!edge->open || !to || (to->sources.count && CW_LAST(to->sources) == block))
            continue;
        CW_PUSH(l->kernel->arena, to->sources, block);
        if (to->number <= block->number)
            settled &= closes_loop(l, to);
    }
    return settled;
}

static bool is_too_large(const cw_lifter *l)
{
    return l->ir->values.count > MOST_VALUES || l->ir->text.count > MOST_TEXT;
}

static bool lift_block(cw_lifter *l, cw_basic_block *block)
{
    l->block = block;
    l->slots = block->exit = block->exit ? block->exit : new_slots(l);
    merge_sources(l, block);
    block->first_statement = l->ir->statements.count;
    block->table_index = CW_UNDEFINED;
    l->in_collective = false;
    if (!block->number)
        l->shared_base = cw_shared_base(l);
    CW_EACH(edge, block->edges)
        edge->condition = edge == &CW_LAST(block->edges) ? CW_ALWAYS : CW_NEVER;
    for (size_t i = 0; i < block->count && !is_too_large(l); i++)
        lift_instruction(l, &block->code->instructions[block->first + i]);
    return leave_block(l, block);
}

// False if it has to be done again.
static bool lift_blocks(cw_lifter *l)
{
    cw_kernel *kernel = l->kernel;
    unsigned broken_barriers = l->broken_barriers;
    bool settled = true;
    cw_ir_reset(l->ir);
    l->sums.count = 0;
    kernel->refusal = NULL;
    CW_EACH(block, kernel->blocks)
        (*block)->sources.count = (*block)->phis.count = 0;
    CW_EACH(item, kernel->blocks) {
        cw_basic_block *block = *item;
        block->reached = !block->number || block->sources.count || block->reached_from_behind;
        if (!block->reached)
            continue;
        size_t text = l->ir->text.count;
        settled &= lift_block(l, block);
        size_t work =
            block->count + 2 * block->edges.count + block->phis.count / 4 + (l->ir->text.count - text) / 256;
        if (is_too_large(l))
            return !cw_refuse(kernel, "its translation would be too large");
        if (!cw_spend(kernel, work + l->slot_count / 32))
            return true;
    }
    return settled && broken_barriers == l->broken_barriers;
}

static void survey_instruction(cw_lifter *l, const cw_instruction *instruction)
{
    const cw_modifier *order = instruction->form->by_role[CW_MOD_ORDER];
    l->kernel->releases |= instruction->form->operation == CW_OP_fence && cw_virtual_sm(l) >= CW_VOLTA;
    switch (instruction->form->operation) {
    case CW_OP_shuffle:
    case CW_OP_vote:
    case CW_OP_match:
    case CW_OP_reduce_warp:
    case CW_OP_pause:
    case CW_OP_elect:
    case CW_OP_bulk_load:
    case CW_OP_bulk_store:
    case CW_OP_tile_load:
    case CW_OP_tile_store:
    case CW_OP_start_barrier:
    case CW_OP_branch_together:
        l->kernel->has_collectives |= !cw_is_fixed(&instruction->guard, false);
        break;
    case CW_OP_commit_copies:
        l->copy_scoreboards |= cw_counts_in(instruction);
        break;
    case CW_OP_test_space:
        l->opens_shared_window = true;
        break;
    default:
        l->system_wide |=
            order && cw_equal(order->choices[cw_modifier_value(instruction, order)].ptx, ".sys");
    }
}

static void survey(cw_lifter *l)
{
    CW_EACH(item, l->kernel->blocks) {
        cw_basic_block *block = *item;
        for (size_t i = block->first; i < block->first + block->count; i++)
            if (block->code->instructions[i].form)
                survey_instruction(l, &block->code->instructions[i]);
        CW_EACH(edge, block->edges) {
            if (edge->to && edge->to->number <= block->number && !edge->to->entry) {
                edge->to->entry = new_slots(l);
                edge->to->changing = cw_alloc(l->kernel->arena, l->slot_count);
            }
        }
    }
}

bool cw_lift(cw_kernel *kernel)
{
    cw_lifter l = {.kernel = kernel, .ir = &kernel->ir};
    l.slot_count = CW_SLOT_REGISTERS + CW_MAX(kernel->registers, (unsigned)LEAST_REGISTERS);
    kernel->recursive |= kernel->symbol->unbounded;
    kernel->stack =
        kernel->symbol->frame + (kernel->recursive ? STACK_RESERVE + kernel->unit->object.largest_frame : 0);
    kernel->stack = (kernel->stack + STACK_ALIGNMENT - 1) & -(unsigned)STACK_ALIGNMENT;
    survey(&l);
    for (int round = 1; !lift_blocks(&l); round++)
        CW_EACH(block, kernel->blocks)
            if (round >= MOST_HOPEFUL_ROUNDS && (*block)->entry)
                expect_any_change(&l, *block);
    if (kernel->blocks.items[0]->sources.count)
        return cw_refuse(kernel, "it jumps back to its first instruction");
    return !kernel->refusal;
}
