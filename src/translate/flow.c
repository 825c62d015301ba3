// Finds the blocks that a kernel can reach. Machine code passes arguments in any registers it likes, so a
// subroutine does not become a PTX function: each call gets a copy of it. Where that cannot end (recursion)
// or grows too large, calls share a copy, whose return compares the return address with each call's.
#include <string.h>

#include "translate/kernel.h"

enum {
    MOST_GROWTH = 24,
    FREE_GROWTH = 20000,
    MOST_INSTRUCTIONS = 500000,
    MOST_BLOCKS = 50000,
    MOST_UNLISTED = 1024, // bytes of targets
    MOST_EDGES = 4 * MOST_BLOCKS
};

static const unsigned LONGEST_OPERAND = 16; // in registers

typedef struct cw_copy {
    struct cw_copy *caller, *next;
    cw_basic_block *entry;
    bool intrinsic;
    CW_VEC(cw_edge) returns;
    CW_VEC(cw_basic_block *) returning;
} copy;

typedef struct {
    cw_kernel *kernel;
    bool sharing;
    copy *current, *last; // copies are explored one at a time, in the order in which they are made
    CW_VEC(cw_basic_block *) pending;
    size_t instructions, blocks, edges;
} finder;

static const cw_operand *operand_of(const cw_instruction *instruction, cw_operand_kind kind)
{
    for (size_t i = 0; i < instruction->form->operand_count; i++)
        if (instruction->operands[i].kind == kind)
            return &instruction->operands[i];
    return NULL;
}

static cw_spot *spot_at(const cw_code *code, int64_t offset)
{
    bool inside = offset >= 0 && offset % CW_INSTRUCTION_SIZE == 0 && (uint64_t)offset < code->part->size;
    return inside ? &code->spots[offset / CW_INSTRUCTION_SIZE] : NULL;
}

static void start_block_at(const cw_code *code, int64_t offset)
{
    cw_spot *spot = spot_at(code, offset);
    if (spot)
        spot->starts_block = true;
}

// Each entry is the offset of a jump, a word of flags, a count, and that many targets.
static void read_jump_targets(const cw_code *code, cw_slice value)
{
    for (size_t i = 0, count; i + 3 <= value.size / 4; i += 3 + count) {
        cw_spot *jump = spot_at(code, cw_attribute_word(value, i));
        count = CW_MIN(cw_attribute_word(value, i + 2), value.size / 4 - i - 3);
        cw_slice targets = {value.data + 4 * (i + 3), 4 * count};
        // For sm_90, ptxas 11.8 writes zeros. Then any word of the literals may be a target.
        const cw_part *literals = code->part->literals;
        if (!cw_attribute_word(targets, 0) && literals && literals->bytes && literals->size <= MOST_UNLISTED)
            targets = (cw_slice){(const char *)literals->bytes, literals->size};
        if (jump)
            jump->targets = targets;
        for (size_t k = 0; k < targets.size / 4; k++)
            start_block_at(code, cw_attribute_word(targets, k));
    }
}

static void read_spots(const cw_code *code)
{
    const cw_part *attributes = code->part->attributes;
    cw_slice value;
    for (uint64_t at = 0; cw_next_attribute(attributes, CW_ATTRIBUTE_JUMP_TARGETS, &at, &value);)
        read_jump_targets(code, value);
    for (uint64_t at = 0; cw_next_attribute(attributes, CW_ATTRIBUTE_COOPERATIVE, &at, &value);) {
        for (size_t i = 0; i < value.size / 4; i++) {
            cw_spot *spot = spot_at(code, cw_attribute_word(value, i));
            if (spot)
                spot->cooperative = true;
        }
    }
    CW_EACH(function, code->part->functions)
        start_block_at(code, (int64_t)(*function)->offset);
}

static void note_registers(cw_kernel *kernel, const cw_instruction *instruction)
{
    for (size_t i = 0; i < instruction->form->operand_count; i++) {
        const cw_operand *operand = &instruction->operands[i];
        if (operand->number != CW_RZ && operand->kind != CW_ARG_SPECIAL)
            kernel->registers = CW_MAX(kernel->registers, operand->number + LONGEST_OPERAND);
    }
}

static const cw_code *code_of(cw_kernel *kernel, const cw_part *part)
{
    cw_code **known = &kernel->unit->code[part - kernel->unit->object.parts.items];
    size_t count = part->size / CW_INSTRUCTION_SIZE;
    if (*known)
        return *known;
    if (count > MOST_INSTRUCTIONS)
        cw_refuse(kernel, "it has more than %d instructions", MOST_INSTRUCTIONS);
    if (kernel->refusal ||
        !cw_spend(kernel, count + part->functions.count + (part->attributes ? part->attributes->size : 0)))
        return NULL;
    cw_code *code = *known = CW_NEW(kernel->arena, cw_code);
    *code = (cw_code){part, cw_alloc(kernel->arena, count * sizeof *code->instructions),
                      cw_alloc(kernel->arena, count * sizeof *code->spots), count};
    CW_PUSH(kernel->arena, kernel->code, code);
    for (size_t i = 0; i < count; i++) {
        cw_instruction *instruction = &code->instructions[i];
        cw_decode(kernel->unit->forms, part->bytes, (uint32_t)i * CW_INSTRUCTION_SIZE, instruction);
        if (!instruction->form)
            continue;
        note_registers(kernel, instruction);
        cw_operation operation = instruction->form->operation;
        if (operation != CW_OP_save_group && operation != CW_OP_own_address &&
            operation != CW_OP_begin_collective && operand_of(instruction, CW_ARG_TARGET))
            start_block_at(code, operand_of(instruction, CW_ARG_TARGET)->value);
    }
    read_spots(code);
    return code;
}

static cw_basic_block *new_block(finder *f, const cw_code *code, const cw_spot *spot, const copy *owner)
{
    cw_basic_block *block = CW_NEW(f->kernel->arena, cw_basic_block);
    block->code = code;
    block->first = (size_t)(spot - code->spots);
    block->in_subroutine = owner->caller;
    block->in_intrinsic = owner->intrinsic;
    f->blocks++;
    return block;
}

static cw_basic_block *block_at(finder *f, const cw_code *code, int64_t offset)
{
    cw_spot *spot = spot_at(code, offset);
    if (spot && spot->copy != f->current) {
        spot->copy = f->current;
        spot->block = new_block(f, code, spot, f->current);
        CW_PUSH(f->kernel->arena, f->pending, spot->block);
    }
    return spot ? spot->block : NULL;
}

static void add_edge(finder *f, cw_basic_block *from, cw_basic_block *to, uint32_t address)
{
    CW_PUSH(f->kernel->arena, from->edges, (cw_edge){.to = to, .address = address});
    f->edges++;
}

static copy *copy_for_call(finder *f, const cw_code *code, cw_spot *entry, const char *name)
{
    for (copy *outer = f->current; outer && cw_spend(f->kernel, 1); outer = outer->caller) {
        if (outer->entry->code == code && &code->spots[outer->entry->first] == entry) {
            f->kernel->recursive = true;
            return outer;
        }
    }
    if (f->sharing && entry->copy_from_here)
        return entry->copy_from_here;
    copy *made = CW_NEW(f->kernel->arena, copy);
    made->caller = f->current;
    made->intrinsic = cw_spend(f->kernel, strlen(name) / 256) && strstr(name, "__cuda_sm");
    made->entry = new_block(f, code, entry, made);
    if (f->sharing)
        entry->copy_from_here = made;
    return f->last = f->last->next = made;
}

static void add_call(finder *f, cw_basic_block *block, const cw_symbol *function, bool indirect)
{
    const cw_code *code = code_of(f->kernel, function->part);
    cw_spot *entry = code ? spot_at(code, (int64_t)function->offset) : NULL;
    if (!entry) {
        cw_refuse(f->kernel, "it calls a function that has no code");
        return;
    }
    f->kernel->recursive |=
        indirect && f->kernel->unit->object.largest_frame; // the first compiler could not tell
    copy *callee = copy_for_call(f, code, entry, function->name);
    uint32_t back = (uint32_t)(block->first + block->count) * CW_INSTRUCTION_SIZE;
    CW_PUSH(f->kernel->arena, callee->returns,
            (cw_edge){.to = block_at(f, block->code, back), .address = block->code->part->address + back});
    add_edge(f, block, callee->entry, indirect ? function->address : 0);
}

// Without a link, a pointer to a function is an index into a table of offsets among the kernel's literals.
static void add_calls_through_table(finder *f, cw_basic_block *block)
{
    const cw_part *table = f->kernel->symbol->part->literals;
    for (uint64_t at = 0; table && table->bytes && at + 8 <= table->size && cw_spend(f->kernel, 1); at += 8) {
        uint64_t offset = cw_le64(table->bytes + at);
        const cw_symbol *function = cw_symbol_before(block->code->part->functions, offset);
        if (function && function->offset == offset && !function->kernel && f->edges <= MOST_EDGES)
            add_call(f, block, function, true);
    }
}

// A call of an import has no edge: it stays a call.
static void add_calls(finder *f, cw_basic_block *block, const cw_instruction *call)
{
    const cw_part *part = block->code->part;
    const cw_operand *target = operand_of(call, CW_ARG_TARGET);
    const cw_relocation *relocation = cw_relocation_at(part, call->offset, CW_INSTRUCTION_SIZE);
    bool indirect = operand_of(call, CW_ARG_REGISTER);
    if (indirect && target) {
        add_calls_through_table(f, block);
    } else if (indirect) {
        CW_EACH(function, f->kernel->unit->object.pointed_to)
            if (cw_spend(f->kernel, 1) && (*function)->kind == CW_SYMBOL_FUNCTION)
                add_call(f, block, *function, true);
    } else if (target) {
        const cw_symbol *function = cw_symbol_before(part->functions, (uint64_t)target->value);
        if (function && function->offset == (uint64_t)target->value && !function->kernel)
            add_call(f, block, function, false);
        else // a long branch is written as a call
            add_edge(f, block, block_at(f, block->code, target->value), 0);
    } else if (relocation && relocation->symbol->kind == CW_SYMBOL_FUNCTION) {
        add_call(f, block, relocation->symbol, false);
    }
}

// Adds the edges that the instruction can take, and says whether it ends its block.
static bool add_jumps(finder *f, cw_basic_block *block, const cw_instruction *instruction)
{
    const cw_code *code = block->code;
    cw_slice targets = code->spots[instruction - code->instructions].targets;
    switch (instruction->form->operation) {
    case CW_OP_branch:
    case CW_OP_branch_together:
    case CW_OP_next_turn:
    case CW_OP_diverge:
        add_edge(f, block, block_at(f, code, operand_of(instruction, CW_ARG_TARGET)->value), 0);
        return true;
    case CW_OP_jump:
        for (size_t i = 0; i < targets.size / 4; i++) {
            uint32_t offset = cw_attribute_word(targets, i);
            add_edge(f, block, block_at(f, code, offset), code->part->address + offset);
        }
        return true;
    case CW_OP_call:
        add_calls(f, block, instruction);
        return true;
    case CW_OP_return:
        CW_PUSH(f->kernel->arena, f->current->returning, block);
        return true;
    default:
        return instruction->form->operation == CW_OP_exit || instruction->form->operation == CW_OP_trap;
    }
}

static void explore(finder *f, cw_basic_block *block)
{
    const cw_code *code = block->code;
    bool goes_on = true, ended = false;
    size_t next = block->first;
    do {
        const cw_instruction *instruction = &code->instructions[next++];
        block->count++;
        if (!instruction->form) {
            ended = true;
            goes_on = false;
        } else if (!cw_is_fixed(&instruction->guard, false) && add_jumps(f, block, instruction)) {
            const cw_operand *condition = operand_of(instruction, CW_ARG_PREDICATE);
            ended = true;
            goes_on = instruction->form->operation == CW_OP_call || !cw_is_fixed(&instruction->guard, true) ||
                      (condition && !cw_is_fixed(condition, true));
        }
    } while (!ended && next < code->count && !code->spots[next].starts_block);
    f->instructions += block->count;
    add_edge(f, block, goes_on ? block_at(f, code, (int64_t)next * CW_INSTRUCTION_SIZE) : NULL, 0);
}

static bool within_limits(finder *f)
{
    size_t most = MOST_GROWTH * (f->kernel->symbol->part->size / CW_INSTRUCTION_SIZE) + FREE_GROWTH;
    return !f->kernel->refusal && f->blocks <= MOST_BLOCKS && f->edges <= MOST_EDGES &&
           f->instructions <= (f->sharing ? MOST_INSTRUCTIONS : CW_MIN(most, (size_t)MOST_INSTRUCTIONS));
}

static bool add_returns(finder *f, const copy *subroutine)
{
    CW_EACH(item, subroutine->returning) {
        cw_basic_block *block = *item, *way_on = block->edges.items[--block->edges.count].to;
        CW_EACH(back, subroutine->returns)
            add_edge(f, block, back->to, back->address);
        add_edge(f, block, way_on, 0);
        if (!within_limits(f))
            return false;
    }
    return true;
}

// The kernel's first block, or NULL if there are too many.
static cw_basic_block *find_blocks(cw_kernel *kernel, const cw_code *code, bool sharing)
{
    copy *root = CW_NEW(kernel->arena, copy);
    finder f = {.kernel = kernel, .sharing = sharing, .last = root};
    root->entry = new_block(&f, code, code->spots, root);
    bool fits = true;
    for (f.current = root; fits && f.current; f.current = f.current->next) {
        cw_basic_block *entry = f.current->entry;
        cw_spot *spot = &entry->code->spots[entry->first];
        spot->copy = f.current;
        spot->block = entry;
        for (explore(&f, entry); (fits = within_limits(&f)) && f.pending.count;)
            explore(&f, f.pending.items[--f.pending.count]);
    }
    for (const copy *subroutine = root; fits && subroutine; subroutine = subroutine->next)
        fits = add_returns(&f, subroutine);
    return cw_spend(kernel, f.instructions + f.edges) && fits ? root->entry : NULL;
}

// Reverse postorder. The way on is visited last, which keeps it next to its block.
static void put_in_order(cw_kernel *kernel, cw_basic_block *entry)
{
    typedef struct {
        cw_basic_block *block;
        size_t edge;
    } visit;
    CW_VEC(visit) path = {0};
    CW_VEC(cw_basic_block *) finished = {0};
    CW_PUSH(kernel->arena, path, (visit){entry, 0});
    while (path.count) {
        cw_basic_block *block = CW_LAST(path).block;
        if (CW_LAST(path).edge == block->edges.count) {
            CW_PUSH(kernel->arena, finished, block);
            path.count--;
            continue;
        }
        cw_basic_block *to = block->edges.items[CW_LAST(path).edge++].to;
        if (to && to != entry && !to->number++)
            CW_PUSH(kernel->arena, path, (visit){to, 0});
    }
    while (finished.count) {
        CW_LAST(finished)->number = kernel->blocks.count;
        CW_PUSH(kernel->arena, kernel->blocks, finished.items[--finished.count]);
    }
}

bool cw_find_flow(cw_kernel *kernel)
{
    const cw_code *code = code_of(kernel, kernel->symbol->part);
    if (!code || !code->count || kernel->symbol->offset)
        return cw_refuse(kernel, "it has no code of its own");
    cw_basic_block *entry = find_blocks(kernel, code, false);
    if (!entry) {
        entry = find_blocks(kernel, code, true);
        kernel->recursive = true; // shared copies can hide it
    }
    if (!entry)
        return cw_refuse(kernel, "it has more than %d instructions or %d blocks", MOST_INSTRUCTIONS,
                         MOST_BLOCKS);
    put_in_order(kernel, entry);
    return true;
}
