// Asynchronous copies. LDGDEPBAR closes a group of them, and counts in a scoreboard until the group has
// landed. So whatever waits for that scoreboard waits for copies, be it a DEPBAR or a few bits of any
// instruction's schedule.
#include "translate/lift/lifter.h"

enum { SIZE_WORD = 4, MOST_DIMENSIONS = 5 };

// With ZFILL, the bits that the alignment leaves free in the source's address count the bytes to leave out.
void cw_lift_copy(cw_lifter *l)
{
    cw_access to = cw_shared_address(l, &l->arg[0]), from = cw_long_address(l, ".global", &l->arg[1]);
    int size = 4 << (cw_mod(l, CW_MOD_SIZE) - SIZE_WORD);
    cw_value wanted = cw_truth(l, &l->arg[2]), rest = cw_not(l, wanted);
    cw_mod(l, CW_MOD_CACHE);
    cw_require(l, CW_AMPERE);
    cw_require_version(l, 7, 5);
    if (!cw_mod(l, CW_MOD_MODE) && size != 16)
        cw_unsupported(l, "in a form that PTX lacks");
    if (cw_mod(l, CW_MOD_SAT)) {
        cw_value whole = cw_compute(l, CW_B64, "add.s64 %r, %v, %d", from.base, from.offset);
        cw_value left_out = cw_compute(l, CW_B32, "and.b32 %r, %v, %d",
                                       cw_compute(l, CW_B32, "cvt.u32.u64 %r, %v", whole), size - 1);
        from = (cw_access){.base = cw_compute(l, CW_B64, "and.b64 %r, %v, %d", whole, -size)};
        rest = cw_either(l, wanted, cw_compute(l, CW_B32, "sub.s32 %r, %d, %v", size, left_out), CW_ZERO);
    }
    cw_perform(l, CW_SHARED_STORE,
               rest == CW_NEVER ? "cp.async%s.shared.global%s [%v+%d], [%v+%d], %d"
                                : "cp.async%s.shared.global%s [%v+%d], [%v+%d], %d, %v",
               cw_ptx(l, CW_MOD_MODE), cw_ptx(l, CW_MOD_HINT), to.base, to.offset, from.base, from.offset,
               size, cw_in_register(l, rest));
}

void cw_lift_commit_copies(cw_lifter *l)
{
    cw_require(l, CW_AMPERE);
    cw_perform(l, CW_EFFECT, "cp.async.commit_group");
    l->slots[CW_SLOT_COPYING] = CW_ONES;
}

static void wait_for_groups(cw_lifter *l, unsigned scoreboards, int most_left)
{
    if (!(scoreboards & l->copy_scoreboards) || l->slots[CW_SLOT_COPYING] == CW_UNDEFINED)
        return;
    // Where a count is not one of groups alone, waiting for all is right in any case.
    if (l->slots[CW_SLOT_MISCOUNTED] != CW_UNDEFINED || l->copy_scoreboards & (l->copy_scoreboards - 1))
        most_left = 0;
    cw_perform(l, CW_SHARED_STORE, "cp.async.wait_group %d", most_left);
    if (!most_left && l->guard == CW_ALWAYS)
        l->slots[CW_SLOT_COPYING] = l->slots[CW_SLOT_MISCOUNTED] = CW_UNDEFINED;
}

void cw_lift_wait(cw_lifter *l)
{
    wait_for_groups(l, (unsigned)l->arg[2].value, 0);
    wait_for_groups(l, 1U << l->arg[0].value, (int)l->arg[1].value);
}

void cw_follow_scoreboards(cw_lifter *l)
{
    wait_for_groups(l, cw_waits_for(l->instruction), 0);
    if (cw_counts_in(l->instruction) & l->copy_scoreboards &&
        l->instruction->form->operation != CW_OP_commit_copies && l->slots[CW_SLOT_COPYING] != CW_UNDEFINED)
        l->slots[CW_SLOT_MISCOUNTED] = CW_ONES;
}

// The rest is sm_90's engine for copies in bulk. Its operands are runs of uniform registers. A place in
// shared memory is followed by the barrier that a load reports to, and then by a tile's coordinates.

static cw_value shared_word(cw_lifter *l, const cw_operand *run, unsigned index)
{
    cw_mod(l, CW_MOD_DESCRIPTOR);
    cw_require_hopper(l);
    return cw_compute(l, CW_B32, "add.s32 %r, %v, %v", l->shared_base, cw_word(l, run, index));
}

// The low half of that operand counts 16 bytes each, and the high half names the blocks of a multicast.
static cw_value bulk_size(cw_lifter *l)
{
    return cw_compute(l, CW_B32, "mul.wide.u16 %r, %v, 16",
                      cw_half_word(l, cw_word(l, &l->arg[2], 0), false));
}

#define LOAD ".shared::cluster.global.mbarrier::complete_tx::bytes"

void cw_lift_bulk_load(cw_lifter *l)
{
    cw_value to = shared_word(l, &l->arg[0], 0), barrier = shared_word(l, &l->arg[0], 1), size = bulk_size(l),
             from = cw_in_register(l, cw_word64(l, &l->arg[1])),
             blocks = cw_half_word(l, cw_word(l, &l->arg[2], 0), true);
    cw_once once = cw_begin_once(l);
    cw_perform(l, CW_SHARED_STORE,
               cw_mod(l, CW_MOD_WIDE) ? "cp.async.bulk" LOAD ".multicast::cluster [%v], [%v], %v, [%v], %v"
                                      : "cp.async.bulk" LOAD " [%v], [%v], %v, [%v]",
               to, from, size, barrier, blocks);
    cw_end_once(l, once);
}

static unsigned read_coordinates(cw_lifter *l, unsigned first, cw_value *coordinates)
{
    unsigned count = cw_mod(l, CW_MOD_SIZE) + 1;
    for (unsigned i = 0; i < count; i++)
        coordinates[i] = cw_in_register(l, cw_word(l, &l->arg[0], first + i));
    return count;
}

void cw_lift_tile_load(cw_lifter *l)
{
    bool multicast = l->arg[2].kind == CW_ARG_UNIFORM;
    cw_value to = shared_word(l, &l->arg[0], 0), barrier = shared_word(l, &l->arg[0], 1),
             place[MOST_DIMENSIONS], map = cw_in_register(l, cw_word64(l, &l->arg[1])),
             blocks = cw_half_word(l, cw_word(l, &l->arg[2], 0), true);
    unsigned count = read_coordinates(l, 2, place);
    cw_once once = cw_begin_once(l);
    cw_perform(l, CW_SHARED_STORE,
               multicast ? "cp.async.bulk.tensor%s" LOAD ".multicast::cluster [%v], [%v, {%V}], [%v], %v"
                         : "cp.async.bulk.tensor%s" LOAD " [%v], [%v, {%V}], [%v]",
               cw_ptx(l, CW_MOD_SIZE), to, map, place, count, barrier, blocks);
    cw_end_once(l, once);
}

// Any thread of the warp may wait for a store later, but in PTX only the one that started it can. So it waits
// now.
static void finish_store(cw_lifter *l, cw_once once)
{
    cw_perform(l, CW_EFFECT, "cp.async.bulk.commit_group");
    cw_perform(l, CW_EFFECT, "cp.async.bulk.wait_group 0");
    cw_end_once(l, once);
}

void cw_lift_bulk_store(cw_lifter *l)
{
    cw_value to = cw_in_register(l, cw_word64(l, &l->arg[0])), from = shared_word(l, &l->arg[1], 0),
             size = bulk_size(l);
    cw_once once = cw_begin_once(l);
    cw_perform(l, CW_EFFECT, "cp.async.bulk.global.shared::cta.bulk_group [%v], [%v], %v", to, from, size);
    finish_store(l, once);
}

void cw_lift_tile_store(cw_lifter *l)
{
    cw_value from = shared_word(l, &l->arg[0], 0), map = cw_in_register(l, cw_word64(l, &l->arg[1])),
             place[MOST_DIMENSIONS];
    unsigned count = read_coordinates(l, 1, place);
    cw_once once = cw_begin_once(l);
    cw_perform(l, CW_EFFECT, "cp.async.bulk.tensor%s.global.shared::cta.bulk_group [%v, {%V}], [%v]",
               cw_ptx(l, CW_MOD_SIZE), map, place, count, from);
    finish_store(l, once);
}
