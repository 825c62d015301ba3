// Barriers that lie in shared memory (PTX's mbarrier), and those of clusters.
#include "translate/lift/lifter.h"

// Before sm_90, plain loads, stores and atomics work on such a barrier, so the translation keeps its layout
// and does the one special step itself. The low word is 2^30 less the count of a phase. The high word counts
// arrivals up until they carry into its top bit, which is the phase; then the count starts again.
static cw_value count_one_arrival(cw_lifter *l, const cw_operand *barrier)
{
    cw_access at = cw_shared_address(l, barrier);
    cw_value place = cw_compute(l, CW_B32, "add.s32 %r, %v, %d", at.base, at.offset);
    cw_require(l, CW_AMPERE);
    l->kernel->releases = true;
    cw_value guard = l->guard, wanted = cw_in_register(l, guard);
    l->guard = CW_ALWAYS; // none can stand before a brace
    cw_value old = cw_output(l, CW_B64, true);
    cw_perform(
        l, CW_SHARED_STORE,
        "{ .reg .b64 %%seen, %%old, %%new; .reg .b32 %%low, %%high, %%left; .reg .pred %%so; mov.b64 %%seen, "
        "0; "
        "@!%v bra $$done; ld.volatile.shared.b64 %%seen, [%v]; "
        "$$again: mov.b64 %%old, %%seen; mov.b64 {%%low, %%high}, %%old; add.s32 %%high, %%high, 1; "
        "and.b32 %%left, %%high, 0x7fffffff; setp.eq.b32 %%so, %%left, 0; add.s32 %%left, %%low, 0x40000000; "
        "@%%so add.s32 %%high, %%high, %%left; mov.b64 %%new, {%%low, %%high}; "
        "atom.acq_rel.cta.shared.cas.b64 %%seen, [%v], %%old, %%new; setp.ne.b64 %%so, %%seen, %%old; "
        "@%%so bra $$again; $$done: mov.b64 %o, %%seen; }",
        wanted, place, place, old);
    l->guard = guard;
    return old;
}

void cw_lift_count_arrival(cw_lifter *l)
{
    cw_write(l, &l->arg[0], count_one_arrival(l, &l->arg[1]));
}

// The machine arrives when the thread's copies have landed. Waiting for them here is right in any case.
void cw_lift_count_copies(cw_lifter *l)
{
    cw_perform(l, CW_SHARED_STORE, "cp.async.wait_all");
    count_one_arrival(l, &l->arg[0]);
}

// From sm_90 on, only special instructions touch it, and it stays a barrier of PTX.

static cw_access barrier_at(cw_lifter *l, const cw_operand *operand)
{
    cw_require(l, CW_AMPERE);
    if (cw_virtual_sm(l) >= CW_HOPPER)
        cw_require_hopper(l);
    return cw_shared_address(l, operand);
}

// Both words of a new barrier hold 2^20 less its count, at different places.
void cw_lift_start_barrier(cw_lifter *l)
{
    cw_access at =
        barrier_at(l, &(cw_operand){CW_ARG_MEMORY, CW_RZ, l->arg[1].number, .value = l->arg[2].value});
    cw_value low = cw_word(l, &l->arg[3], 0), high = cw_word(l, &l->arg[3], 1);
    cw_value count =
        cw_compute(l, CW_B32, "sub.s32 %r, 0x100000, %v", cw_compute(l, CW_B32, "shr.u32 %r, %v, 1", low));
    cw_trap_if(
        l, cw_compute(l, CW_BIT, "setp.ne.b32 %r, %v, %v", cw_shift_left(l, low, cw_number(l, 10)), high));
    cw_once once = cw_begin_once(l);
    cw_perform(l, CW_SHARED_STORE, "mbarrier.init.shared.b64 [%v+%d], %v", at.base, at.offset, count);
    cw_end_once(l, once);
}

void cw_lift_end_barrier(cw_lifter *l)
{
    cw_access at = barrier_at(l, &l->arg[0]);
    cw_perform(l, CW_SHARED_STORE, "mbarrier.inval.shared.b64 [%v+%d]", at.base, at.offset);
}

// The top bit of the result is the parity of the phase. PTX hides that, but it cannot change before this
// arrival.
static void write_phase(cw_lifter *l, cw_access at)
{
    cw_value odd = cw_output(l, CW_BIT, true);
    cw_perform(l, CW_PURE, "mbarrier.test_wait.parity.shared.b64 %o, [%v+%d], 0", odd, at.base, at.offset);
    cw_write_words(l, &l->arg[0], (cw_value[]){CW_ZERO, cw_either(l, odd, cw_number(l, 1U << 31), CW_ZERO)},
                   2);
}

void cw_lift_arrive(cw_lifter *l)
{
    enum { ONE_AND_BYTES, ONE, FOR_COPIES, BYTES, BYTES_DONE, SEVERAL };
    cw_access at = barrier_at(l, &l->arg[1]);
    cw_value number = cw_word(l, &l->arg[2], 0);
    unsigned mode = cw_mod(l, CW_MOD_MODE);
    const char *space = cw_ptx(l, CW_MOD_FROM);
    if (mode != ONE && mode != FOR_COPIES)
        cw_require(l, CW_HOPPER);
    if (cw_virtual_sm(l) < CW_HOPPER)
        space = ".shared";
    if (!cw_is_discarded(&l->arg[0]))
        write_phase(l, at);
    if (mode == BYTES || mode == BYTES_DONE)
        cw_perform(l, CW_SHARED_STORE, "mbarrier.%s_tx%s.b64 [%v+%d], %v",
                   mode == BYTES ? "expect" : "complete", space, at.base, at.offset, number);
    else if (mode != FOR_COPIES) // which is the first half of the ARRIVES that follows
        cw_perform(l, CW_SHARED_STORE,
                   mode == ONE ? "mbarrier%s%s%s.b64 _, [%v+%d]" : "mbarrier%s%s%s.b64 _, [%v+%d], %v",
                   cw_ptx(l, CW_MOD_TYPE), mode == ONE_AND_BYTES ? ".expect_tx" : "", space, at.base,
                   at.offset, number);
}

void cw_lift_arrive_for_copies(cw_lifter *l)
{
    cw_access at = barrier_at(l, &l->arg[0]);
    cw_perform(l, CW_SHARED_STORE, "cp.async.mbarrier.arrive%s.shared.b64 [%v+%d]", cw_ptx(l, CW_MOD_MODE),
               at.base, at.offset);
}

void cw_lift_test_phase(cw_lifter *l)
{
    cw_access at = barrier_at(l, &l->arg[1]);
    cw_value parity = cw_compute(l, CW_B32, "shr.u32 %r, %v, 31", cw_word(l, &l->arg[2], 0)),
             over = cw_output(l, CW_BIT, true);
    bool lingers = cw_mod(l, CW_MOD_MODE) && cw_virtual_sm(l) >= CW_HOPPER;
    cw_perform(l, CW_SHARED_STORE, "mbarrier.%s_wait.parity.shared.b64 %o, [%v+%d], %v",
               lingers ? "try" : "test", over, at.base, at.offset, parity);
    cw_write(l, &l->arg[0], over);
}

// The table has its text.
void cw_lift_verbatim(cw_lifter *l)
{
    cw_require_hopper(l);
    cw_perform(l, CW_EFFECT, "%s", cw_ptx(l, CW_MOD_MODE) + 1);
}

void cw_lift_meet_cluster(cw_lifter *l)
{
    l->kernel->in_cluster = true;
    cw_lift_verbatim(l);
}
