// Instructions in which threads meet. PTX wants the mask of those that take part, where the machine has
// whoever runs together. So CW_SLOT_GROUP follows what the machine's would be: a branch splits it, and BSYNC,
// WARPSYNC and BAR put it together again. Mostly it turns out to be the whole warp (warps.c).
#include "translate/lift/lifter.h"

enum { LOOKAHEAD = 4 };

cw_value cw_side(cw_lifter *l, cw_value group, cw_value condition)
{
    if (!l->kernel->has_collectives || condition == CW_ALWAYS)
        return group;
    cw_value yes = cw_compute(l, CW_B32, "vote.sync.ballot.b32 %r, %v, %v", condition, group);
    cw_value no =
        cw_compute(l, CW_B32, "and.b32 %r, %v, %v", group, cw_compute(l, CW_B32, "not.b32 %r, %v", yes));
    return cw_tag(l, cw_compute(l, CW_B32, "selp.b32 %r, %v, %v, %v", yes, no, condition), CW_IS_SIDE, group,
                  0, 0);
}

// Those that run this instruction together.
static cw_value members(cw_lifter *l)
{
    return cw_side(l, cw_slot(l, CW_SLOT_GROUP), l->guard);
}

static cw_value whoever_is_here(cw_lifter *l)
{
    cw_value group = members(l), active = cw_output(l, CW_B32, false);
    cw_perform(l, CW_PURE, "activemask.b32 %o", active);
    return cw_tag(l, active, CW_IS_ACTIVE, group, 0, 0);
}

static bool is_cooperative(const cw_lifter *l)
{
    const cw_code *code = l->block->code;
    return code->spots[l->instruction - code->instructions].cooperative;
}

// Whether threads may come here to meet others that are at another place of the translation.
static bool meets_others(const cw_lifter *l)
{
    return l->block->in_subroutine || l->in_collective;
}

// Threads elsewhere may wait for what the program asked for. What the compiler added can go if it is not
// used.
static cw_statement_kind meeting_kind(const cw_lifter *l)
{
    return is_cooperative(l) || meets_others(l) ? CW_EFFECT : CW_PURE;
}

static cw_value agreed_by(cw_lifter *l, cw_width width, cw_value mask)
{
    return cw_tag(l, cw_output(l, width, false), CW_IS_AGREED, mask, 0, 0);
}

void cw_lift_shuffle(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    cw_value value = cw_word(l, &arg[2], 0), lane = cw_word(l, &arg[3], 0), clamp = cw_word(l, &arg[4], 0),
             mask = members(l);
    bool broadcast = !cw_mod(l, CW_MOD_MODE) && cw_is(l, lane, CW_IS_CONSTANT) && cw_is_number(l, clamp, 31);
    cw_value result = broadcast ? agreed_by(l, CW_B32, mask) : cw_output(l, CW_B32, true),
             in_range = cw_output(l, CW_BIT, true);
    cw_perform(l, meeting_kind(l), "shfl.sync%s.b32 %o|%o, %v, %v, %v, %v", cw_ptx(l, CW_MOD_MODE), result,
               in_range, value, lane, clamp, mask);
    cw_write(l, &arg[0], in_range);
    cw_write(l, &arg[1], result);
}

// __activemask(), which what follows may use as its mask. A warp that was whole is made to be so.
static void call_the_roll(cw_lifter *l)
{
    const cw_value_info *group = cw_info(l, l->slots[CW_SLOT_GROUP]);
    // Compilers for sm_70 and sm_75 ask twice around a YIELD, and loop until the answers agree.
    cw_value all =
        group->origin == CW_IS_ACTIVE && group->statement > l->block->first_statement && l->guard == CW_ALWAYS
            ? group->b
            : CW_UNDEFINED;
    if (!all) {
        cw_value here = whoever_is_here(l);
        all = cw_tag(l, cw_output(l, CW_B32, false), CW_IS_IF_WHOLE, here, here, 0);
        cw_perform(l, CW_PURE, "vote.sync.ballot.b32 %o, %v, %v", all, cw_in_register(l, CW_ALWAYS), CW_ONES);
        cw_info(l, here)->b = all;
        cw_set_slot(l, CW_SLOT_GROUP, here);
    }
    cw_write(l, &l->arg[0], all);
    cw_write(l, &l->arg[1], CW_ALWAYS);
}

void cw_lift_vote(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    const char *mode = cw_ptx(l, CW_MOD_MODE);
    cw_value vote = cw_truth(l, &arg[2]);
    if (vote == CW_ALWAYS && !is_cooperative(l) && !cw_is(l, cw_slot(l, CW_SLOT_GROUP), CW_IS_GATHERED)) {
        call_the_roll(l);
        return;
    }
    cw_value mask = members(l);
    vote = cw_in_register(l, vote);
    if (!cw_is_discarded(&arg[0]) || cw_is_discarded(&arg[1])) {
        cw_value ballot = agreed_by(l, CW_B32, mask);
        cw_perform(l, meeting_kind(l), "vote.sync.ballot.b32 %o, %v, %v", ballot, vote, mask);
        cw_write(l, &arg[0], ballot);
    }
    if (!cw_is_discarded(&arg[1])) {
        cw_value outcome = agreed_by(l, CW_BIT, mask);
        cw_perform(l, meeting_kind(l), "vote.sync%s.pred %o, %v, %v", mode, outcome, vote, mask);
        cw_write(l, &arg[1], outcome);
    }
}

void cw_lift_match(cw_lifter *l)
{
    const cw_operand *arg = l->arg;
    cw_value value = cw_mod(l, CW_MOD_WIDE) ? cw_word64(l, &arg[2]) : cw_word(l, &arg[2], 0),
             mask = members(l);
    cw_value result = cw_output(l, CW_B32, true), all = cw_output(l, CW_BIT, true);
    value = cw_in_register(l, value);
    if (cw_virtual_sm(l) < CW_VOLTA) {
        result = cw_forbidden(l, CW_B32, "it uses MATCH, which PTX lacks for its virtual architecture");
        all = cw_forbidden(l, CW_BIT, "it uses MATCH, which PTX lacks for its virtual architecture");
    } else if (cw_mod(l, CW_MOD_MODE)) {
        cw_perform(l, meeting_kind(l), "match.any.sync%s %o, %v, %v", cw_ptx(l, CW_MOD_WIDE), result, value,
                   mask);
        all = cw_forbidden(l, CW_BIT, "it uses the predicate of MATCH.ANY");
    } else {
        cw_perform(l, meeting_kind(l), "match.all.sync%s %o|%o, %v, %v", cw_ptx(l, CW_MOD_WIDE), result, all,
                   value, mask);
    }
    cw_mod(l, CW_MOD_MODE);
    cw_write(l, &arg[0], all);
    cw_write(l, &arg[1], result);
}

// The compiler also uses REDUX for older PTX, which has no word for it. Then each lane's value is fetched in
// turn.
static void reduce_by_shuffles(cw_lifter *l, const char *name, const char *type, cw_value result,
                               cw_value value, cw_value mask)
{
    if (l->guard != CW_ALWAYS)
        cw_require(l, CW_AMPERE);
    cw_perform(
        l, meeting_kind(l),
        "{ .reg .b32 %%left, %%lane, %%one, %%sum; .reg .pred %%more; "
        "vote.sync.ballot.b32 %%left, %v, %v; bfind.u32 %%lane, %%left; shfl.sync.idx.b32 %%sum, %v, %%lane, "
        "31, %v; "
        "$$next: bfe.u32 %%left, %%left, 0, %%lane; setp.ne.u32 %%more, %%left, 0; @!%%more bra $$done; "
        "bfind.u32 %%lane, %%left; shfl.sync.idx.b32 %%one, %v, %%lane, 31, %v; %s%s %%sum, %%sum, %%one; "
        "bra $$next; $$done: mov.b32 %o, %%sum; }",
        cw_in_register(l, CW_ALWAYS), mask, value, mask, value, mask, name + 1, type, result);
}

void cw_lift_reduce_warp(cw_lifter *l)
{
    enum { FIRST_ARITHMETIC = 3 };
    const char *name = cw_ptx(l, CW_MOD_MODE), *sign = cw_ptx(l, CW_MOD_SIGNED);
    const char *type = cw_mod(l, CW_MOD_MODE) < FIRST_ARITHMETIC ? ".b32" : sign;
    cw_value value = cw_in_register(l, cw_word(l, &l->arg[1], 0)), mask = members(l),
             result = agreed_by(l, CW_B32, mask);
    if (cw_virtual_sm(l) >= CW_AMPERE)
        cw_perform(l, meeting_kind(l), "redux.sync%s%s %o, %v, %v", name, type, result, value, mask);
    else
        reduce_by_shuffles(l, name, type, result, value, mask);
    cw_write(l, &l->arg[0], result);
}

// Takes one thread's value, and tells the others whether theirs differs. Compilers loop until each has had
// its turn, or guard a BRA.DIV with it. Here every thread has uniform registers of its own, so it is always
// its turn.
void cw_lift_test_uniform(cw_lifter *l)
{
    cw_write(l, &l->arg[1], cw_word(l, &l->arg[2], 0));
    if (!cw_mod(l, CW_MOD_MODE))
        cw_write(l, &l->arg[0], CW_NEVER);
}

static bool takes_turns(const cw_lifter *l)
{
    const cw_instruction *last = &l->block->code->instructions[l->block->first + l->block->count - 1];
    return last->form && last->form->operation == CW_OP_next_turn && l->block->edges.items[0].to == l->block;
}

// A mask may name threads that have exited, and a ballot does not.
static cw_value those_present(cw_lifter *l, cw_value mask)
{
    cw_value present = agreed_by(l, CW_B32, mask);
    cw_perform(l, meeting_kind(l), "vote.sync.ballot.b32 %o, %v, %v", present, cw_in_register(l, CW_ALWAYS),
               mask);
    return present;
}

static cw_value is_first_of(cw_lifter *l, cw_value present)
{
    cw_value below = cw_varying(l, cw_compute(l, CW_B32, "mov.u32 %r, %%lanemask_lt"));
    return cw_compute(l, CW_BIT, "setp.eq.b32 %r, %v, 0",
                      cw_compute(l, CW_B32, "and.b32 %r, %v, %v", present, below));
}

void cw_lift_elect(cw_lifter *l)
{
    if (takes_turns(l) && cw_is_discarded(&l->arg[1])) {
        cw_write(l, &l->arg[0], CW_ALWAYS);
        return;
    }
    if (l->guard != CW_ALWAYS)
        cw_unsupported(l, "under a guard");
    cw_value present = those_present(l, members(l));
    cw_write(l, &l->arg[0], is_first_of(l, present));
    cw_write(l, &l->arg[1],
             cw_compute(l, CW_B32, "clz.b32 %r, %v", cw_compute(l, CW_B32, "brev.b32 %r, %v", present)));
}

cw_once cw_begin_once(cw_lifter *l)
{
    cw_once once = {l->guard, takes_turns(l) ? CW_UNDEFINED : members(l)};
    if (once.mask)
        l->guard = cw_and(l, l->guard, is_first_of(l, those_present(l, once.mask)));
    return once;
}

void cw_end_once(cw_lifter *l, cw_once once)
{
    l->guard = once.guard;
    if (once.mask)
        cw_perform(l, CW_EFFECT, "bar.warp.sync %v", once.mask);
}

// The compiler's own subroutines for *.sync instructions wait for the mask, and then do the one thing.
static bool starts_collective(const cw_lifter *l)
{
    const cw_instruction *end = l->block->code->instructions + l->block->first + l->block->count;
    for (const cw_instruction *next = l->instruction + 1;
         next < end && next <= l->instruction + LOOKAHEAD && next->form; next++) {
        cw_operation operation = next->form->operation;
        if (operation == CW_OP_shuffle || operation == CW_OP_vote || operation == CW_OP_match ||
            operation == CW_OP_reduce_warp || operation == CW_OP_elect)
            return (l->block->in_intrinsic || l->in_collective) && cw_is_fixed(&next->guard, true);
    }
    return false;
}

void cw_lift_gather(cw_lifter *l)
{
    bool all = l->arg[0].kind == CW_ARG_NONE || l->arg[0].kind == CW_ARG_TARGET;
    cw_value mask = all ? CW_ONES : cw_integer(l, &l->arg[0]), group = mask;
    if (!starts_collective(l))
        cw_perform(l, CW_EFFECT, "bar.warp.sync %v", mask);
    // Threads that met in a subroutine may return to different places.
    if (mask != CW_ONES || meets_others(l))
        group =
            cw_varying(l, cw_tag(l, cw_compute(l, CW_B32, "mov.b32 %r, %v", mask), CW_IS_GATHERED, 0, 0, 0));
    cw_set_slot(l, CW_SLOT_GROUP, group);
    cw_set_slot(l, CW_SLOT_ORDERED, CW_ONES);
}

// From sm_90 on, the body of such a subroutine stands in line. Afterwards the threads part as they came.
void cw_lift_begin_collective(cw_lifter *l)
{
    if (l->guard != CW_ALWAYS)
        cw_unsupported(l, "under a guard");
    l->in_collective = true;
    l->slots[CW_SLOT_OUTER_GROUP] = l->slots[CW_SLOT_GROUP];
    cw_lift_gather(l);
}

void cw_lift_end_collective(cw_lifter *l)
{
    if (!l->in_collective)
        cw_unsupported(l, "apart from its start");
    l->in_collective = false;
    l->slots[CW_SLOT_GROUP] = l->slots[CW_SLOT_OUTER_GROUP];
}

// A NOP is what is left of __syncwarp() where the threads are together already. Older PTX does not mark
// which.
void cw_lift_pause(cw_lifter *l)
{
    if (cw_slot(l, CW_SLOT_ORDERED) == CW_ONES)
        return;
    if (is_cooperative(l))
        cw_perform(l, CW_EFFECT, "bar.warp.sync %v", members(l));
    else if (cw_virtual_sm(l) < CW_VOLTA)
        cw_perform(l, CW_EFFECT, "bar.warp.sync %v", whoever_is_here(l));
}

static const char BROKEN[] = "it needs threads to meet after some have left their group";

void cw_lift_save_group(cw_lifter *l)
{
    cw_value group = members(l), saved;
    if (l->broken_barriers >> l->arg[0].number & 1)
        saved = cw_varying(l, cw_forbidden(l, CW_B32, BROKEN));
    else
        saved = cw_tag(l, cw_compute(l, CW_B32, "mov.b32 %r, %v", group), CW_IS_SAVED, group, 0, 0);
    cw_write(l, &l->arg[0], l->kernel->has_collectives ? saved : CW_ONES);
}

void cw_lift_restore_group(cw_lifter *l)
{
    cw_value saved = cw_word(l, &l->arg[0], 0);
    cw_set_slot(l, CW_SLOT_GROUP, saved == CW_ZERO ? cw_varying(l, cw_forbidden(l, CW_B32, BROKEN)) : saved);
}

// Those that stay do not learn who has left, so their mask becomes unusable, also where it was restored
// already.
void cw_lift_leave_group(cw_lifter *l)
{
    cw_value saved = cw_word(l, &l->arg[1], 0);
    if (cw_is(l, saved, CW_IS_SAVED)) {
        cw_value broken = cw_varying(l, cw_forbidden(l, CW_B32, BROKEN));
        *cw_info(l, saved) = *cw_info(l, broken);
    } else if (l->kernel->has_collectives && !cw_is(l, saved, CW_IS_FORBIDDEN)) {
        l->broken_barriers |= 1U << l->arg[1].number;
    }
}

// BAR names its barrier in the low four bits, and counts threads in twelve. One register can hold both.
static void read_barrier(cw_lifter *l, cw_value *name, cw_value *count)
{
    const cw_operand *arg = l->arg;
    *name = cw_word(l, &arg[0], 0);
    *count = cw_word(l, &arg[1], 0);
    if (arg[1].kind == CW_ARG_REGISTER)
        *count =
            cw_compute(l, CW_B32, "bfe.u32 %r, %v, %d, 12", *count, arg[0].kind == CW_ARG_REGISTER ? 16 : 0);
    else if (arg[1].value % 32)
        cw_unsupported(l, "for a part of a warp");
    if (arg[0].kind == CW_ARG_REGISTER)
        *name = cw_compute(l, CW_B32, "and.b32 %r, %v, 15", *name);
}

void cw_lift_barrier(cw_lifter *l)
{
    enum { SYNC, ARRIVE = 8, COUNT = 16 };
    unsigned mode = cw_mod(l, CW_MOD_MODE);
    cw_value name, count;
    read_barrier(l, &name, &count);
    // `bar` promises that a warp's threads all come to this very instruction, which copies can make untrue.
    const char *word = meets_others(l) ? "barrier" : "bar", *suffix = cw_ptx(l, CW_MOD_MODE);
    bool whole = count == CW_ZERO;
    cw_statement_kind kind =
        name == CW_ZERO || !cw_is(l, name, CW_IS_CONSTANT) ? CW_PARTIAL_BARRIER : CW_EFFECT;
    if (whole && name == CW_ZERO && l->guard == CW_ALWAYS)
        kind = CW_BLOCK_BARRIER;
    if (mode == ARRIVE && whole)
        cw_unsupported(l, "to arrive without a count");
    if (mode < COUNT) {
        cw_perform(l, kind, whole ? "%s%s %v" : "%s%s %v, %v", word, suffix, name, count);
    } else {
        cw_value vote = cw_in_register(l, cw_truth(l, &l->arg[2])),
                 result = agreed_by(l, mode == COUNT ? CW_B32 : CW_BIT, CW_ONES);
        cw_perform(l, kind, whole ? "%s%s %o, %v, %v" : "%s%s %o, %v, %v, %v", word, suffix, result, name,
                   whole ? vote : count, vote);
        cw_set_slot(l, mode == COUNT ? CW_SLOT_BARRIER_COUNT : CW_SLOT_BARRIER_VOTE, result);
    }
    if (!meets_others(l) && l->guard == CW_ALWAYS)
        l->slots[CW_SLOT_GROUP] = CW_ONES;
}

void cw_lift_barrier_result(cw_lifter *l)
{
    cw_write(l, &l->arg[0], cw_slot(l, CW_SLOT_BARRIER_COUNT));
    cw_write(l, &l->arg[1], cw_slot(l, CW_SLOT_BARRIER_VOTE));
}

void cw_lift_sleep(cw_lifter *l)
{
    cw_require(l, CW_VOLTA);
    cw_perform(l, CW_EFFECT, "nanosleep.u32 %v", cw_word(l, &l->arg[0], 0));
}
