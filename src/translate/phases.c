// Proves which loads from shared memory need not be volatile. Barriers for the whole block cut a kernel into
// phases. If nothing in a phase can write to shared memory, then that does not change while any thread is in
// it, and the compiler may move and merge its loads as it likes.
#include "translate/kernel.h"

// A stretch of code between barriers and the ends of blocks. It has the number of the block that it starts,
// or comes after those by the statement that it follows. Stretches in which threads can be at once form a
// phase.
typedef struct {
    size_t parent;
    size_t next; // a stretch behind one of its barriers; 0 if it has none
    bool written;
} stretch;

static size_t phase_of(stretch *stretches, size_t index)
{
    while (stretches[index].parent != index)
        index = stretches[index].parent = stretches[stretches[index].parent].parent;
    return index;
}

// Warps may meet at different barrier instructions, so all that follows one phase is one phase too.
static void join(stretch *stretches, size_t a, size_t b)
{
    while ((a = phase_of(stretches, a)) != (b = phase_of(stretches, b))) {
        stretch gone = stretches[a], *kept = &stretches[b];
        stretches[a].parent = b;
        kept->written |= gone.written;
        if (!kept->next)
            kept->next = gone.next;
        if (!gone.next)
            return;
        a = gone.next;
        b = kept->next;
    }
}

static size_t pass_barrier(stretch *stretches, size_t before, size_t after, bool surely)
{
    stretch *phase = &stretches[phase_of(stretches, before)];
    if (phase->next)
        join(stretches, phase->next, after);
    else
        phase->next = after;
    if (!surely)
        join(stretches, before, after);
    return after;
}

// The first walk finds the phases, and the second sees them complete.
static void walk(cw_kernel *kernel, stretch *stretches)
{
    CW_EACH(item, kernel->blocks) {
        const cw_basic_block *block = *item;
        size_t current = block->number;
        for (size_t i = block->first_statement; block->reached && i < block->end_statement; i++) {
            cw_statement *statement = &kernel->ir.statements.items[i];
            if (statement->kind == CW_BLOCK_BARRIER || statement->kind == CW_PARTIAL_BARRIER)
                current = pass_barrier(stretches, current, kernel->blocks.count + i,
                                       statement->kind == CW_BLOCK_BARRIER);
            else if (statement->kind == CW_SHARED_STORE)
                stretches[phase_of(stretches, current)].written = true;
            else if (statement->kind == CW_SHARED_LOAD)
                statement->quiet = !stretches[phase_of(stretches, current)].written;
        }
        CW_EACH(edge, block->edges)
            if (block->reached && edge->open && edge->to)
                join(stretches, current, edge->to->number);
    }
}

bool cw_find_quiet_phases(cw_kernel *kernel)
{
    bool loads = false;
    CW_EACH(statement, kernel->ir.statements)
        loads |= statement->kind == CW_SHARED_LOAD;
    if (!loads || kernel->in_cluster)
        return true;
    size_t count = kernel->blocks.count + kernel->ir.statements.count;
    stretch *stretches = cw_alloc(kernel->arena, count * sizeof *stretches);
    for (size_t i = 0; i < count; i++)
        stretches[i].parent = i;
    walk(kernel, stretches);
    walk(kernel, stretches);
    return true;
}
