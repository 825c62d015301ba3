#include "repair/build.h"

#include <stdlib.h>
#include <string.h>

#include "data/toolkits.h"
#include "format/write/cubin.h"
#include "repair/plan.h"
#include "repair/rewrite.h"
#include "translate/translate.h"

enum { FIRST_WITH_EARLY_LAUNCHES = 90 };
// A compiler stops at its first syntax error, and at the first unit of a link that it rejects.
enum { MOST_ROUNDS = 16, LONGEST_REASON = 300 };

typedef struct {
    cw_arena *arena;
    const cw_build_order *order;
    cw_unit *units;   // as they came
    cw_image source;  // of the PTX that is changed, the one with the lowest target
    bool needs_waits; // translated kernels must wait for the one ahead of them
} builder;

typedef struct {
    cw_ptx_compiler compiler;
    cw_compile_job job;
    char **texts; // the job's PTX; NULL for a cubin
    cw_compiled result;
} attempt;

// A unit that the GPU can run as it is, such as NVIDIA's device runtime, has no say.
static const cw_image *chief_source(const cw_build_order *order)
{
    const cw_image *chief = NULL;
    CW_EACH(unit, order->units) {
        const cw_image *image = &unit->image;
        bool fits = cw_image_fits(image, order->sm);
        if (image->kind == CW_PTX &&
            (!chief || (fits == cw_image_fits(chief, order->sm) ? image->sm < chief->sm : !fits)))
            chief = image;
    }
    return chief;
}

// CUB sizes its launches by the virtual architecture that the driver reports, so each of its kernels must
// have been built for that one. Thrust and PyTorch wrap its namespace in their own.
static bool would_mislead_cub(const builder *b, size_t index, int reported_sm)
{
    static const char name[] = "3cub";
    cw_slice bytes = b->units[index].bytes;
    return b->order->units.items[index].image.sm != reported_sm &&
           cw_find(bytes.data, bytes.size, name, sizeof name - 1);
}

// Returns the refusal, if there is one.
static const char *unpack(builder *b)
{
    const cw_image *chief = chief_source(b->order);
    if (!chief)
        return "it has no PTX";
    b->source = *chief;
    b->units = cw_alloc(b->arena, b->order->units.count * sizeof *b->units);
    for (size_t i = 0; i < b->order->units.count; i++) {
        cw_unit *unit = &b->units[i];
        if (!cw_repair_unpack(b->arena, &b->order->units.items[i], unit))
            return CW_DAMAGED_UNIT;
        if (unit->kind == CW_PTX && !cw_ptx_has_preamble(unit->bytes.data))
            return "its PTX does not start with .version and .target";
        if (would_mislead_cub(b, i, chief->sm))
            return "it links Thrust or CUB code that was built for different architectures";
    }
    return NULL;
}

static cw_image target_for(const builder *b, const cw_image *source, int cuda)
{
    cw_image target = cw_repair_target(source, b->order->sm, cuda);
    if (b->needs_waits) {
        target.sm = FIRST_WITH_EARLY_LAUNCHES;
        target.ptx = CW_MAX(target.ptx, cw_first_toolkit_for(target.sm)->ptx);
    }
    return target;
}

static char *text_for(const builder *b, size_t unit, const cw_image *target)
{
    char *text = cw_ptx_retarget(b->arena, b->units[unit].bytes.data, target);
    if (b->needs_waits)
        cw_ptx_enable(text, CW_FOR_SM_90);
    return text;
}

static attempt try_compiler(const builder *b, const cw_ptx_compiler *compiler)
{
    const cw_build_order *order = b->order;
    attempt next = {.compiler = *compiler,
                    .job = {.sm = order->sm,
                            .relocatable = order->relocatable,
                            .is_urgent = order->selection.arrangement == CW_FRAME},
                    .texts = cw_alloc(b->arena, order->units.count * sizeof *next.texts)};
    for (size_t i = 0; compiler->path && i < order->units.count; i++) {
        cw_unit unit = b->units[i];
        if (unit.kind == CW_PTX) {
            cw_image target = target_for(b, &order->units.items[i].image, compiler->cuda);
            next.texts[i] = text_for(b, i, &target);
            if (order->translated && !compiler->whole_program)
                cw_ptx_enable(next.texts[i], CW_FOR_LINKERS);
            if (!order->relocatable && !compiler->whole_program)
                next.texts[i] = cw_ptx_align_shared(b->arena, next.texts[i]);
            next.job.arch_specific |= target.suffix == 'a';
            unit.bytes = cw_slice_of(next.texts[i]);
        }
        CW_PUSH(b->arena, next.job.units, unit);
    }
    next.result = compiler->compile(b->arena, compiler, &next.job);
    return next;
}

static int version_for(const builder *b, const cw_ptx_compiler *compiler)
{
    return cw_repair_target(&b->source, b->order->sm, compiler->cuda).ptx;
}

// The driver needs no toolkit, but ptxas makes the faster kernels.
static attempt try_first_choice(const builder *b)
{
    const cw_build_order *order = b->order;
    cw_strings paths = {0};
    if (order->chosen_ptxas && !order->relocatable)
        CW_PUSH(b->arena, paths, order->chosen_ptxas);
    cw_ptx_compilers chosen = order->open_toolkit(b->arena, paths, order->driver.cuda);
    if (chosen.count && version_for(b, chosen.items) >= version_for(b, &order->driver)) {
        attempt first = try_compiler(b, chosen.items);
        if (first.result.cubin || first.result.rejected)
            return first;
    }
    return try_compiler(b, &order->driver);
}

// After `best` has failed: the first that succeeds, or else the newest that has a say on the code.
static attempt try_others(const builder *b, attempt best, bool *all_answered)
{
    const cw_build_order *order = b->order;
    *all_answered = best.result.rejected;
    if (best.result.rejected && version_for(b, &best.compiler) >= b->source.ptx)
        return best;
    cw_ptx_compilers others = order->open_toolkit(b->arena, order->toolkit_paths, order->driver.cuda);
    CW_EACH(compiler, others) {
        if (best.result.rejected && compiler->cuda <= best.compiler.cuda)
            break;
        attempt next = try_compiler(b, compiler);
        if (next.result.cubin)
            return next;
        *all_answered &= next.result.rejected || order->relocatable;
        best = next.result.rejected || (next.result.crashed && !best.result.rejected) ? next : best;
    }
    return best;
}

// "ptxas in.ptx, line 23; error   : Instruction 'x' not supported" without what precedes "Instruction". NULL
// for a line that is no error.
static const char *complaint_in(cw_arena *arena, const char *line)
{
    const char *level = strstr(line, "error"), *fatal = strstr(line, "fatal");
    level = fatal && (!level || fatal < level) ? fatal : level;
    const char *colon = level ? level + 5 + strspn(level + 5, " ") : "";
    if (*colon != ':' || strstr(colon, "aborted due to errors"))
        return NULL;
    return cw_format(arena, "%.*s", LONGEST_REASON, colon + 1 + strspn(colon + 1, " "));
}

static const char *first_complaint(cw_arena *arena, const char *log)
{
    cw_strings lines = cw_split(arena, log, '\n');
    CW_EACH(line, lines) {
        const char *complaint = complaint_in(arena, *line);
        if (complaint)
            return complaint;
    }
    return cw_format(arena, "%.*s", LONGEST_REASON, lines.count ? lines.items[0] : "it gives no reason");
}

// By its line number, or else by a quoted name, as in "Entry function 'f' uses too much shared data".
static cw_ptx_symbol *culprit_of(cw_arena *arena, const cw_ptx_outline *outline, size_t unit,
                                 const char *line)
{
    const char *place = strstr(line, ", line ");
    if (place)
        return cw_ptx_symbol_at(outline, unit, strtoul(place + strlen(", line "), NULL, 10));
    cw_strings pieces = cw_split(arena, line, '\'');
    CW_EACH(piece, pieces) {
        cw_ptx_symbol *symbol = cw_map_get(&outline->by_name, *piece);
        if (symbol && symbol->is_kernel)
            return symbol;
    }
    return NULL;
}

// Condemns what the log complains of. False if something cannot be left out, or nothing new was found.
static bool condemn_culprits(cw_arena *arena, const attempt *last, const cw_ptx_outline *outline)
{
    size_t unit = last->job.units.count == 1 ? 0 : last->result.unit;
    cw_strings lines = cw_split(arena, last->result.log, '\n');
    bool found = false, separable = true;
    CW_EACH(line, lines) {
        const char *complaint = complaint_in(arena, *line);
        cw_ptx_symbol *culprit = complaint ? culprit_of(arena, outline, unit, *line) : NULL;
        found |= culprit && !culprit->reason;
        if (culprit)
            separable &= cw_ptx_condemn(arena, culprit, complaint);
    }
    return found && separable;
}

// Returns how many kernels are kept.
static size_t list_lost(cw_arena *arena, const cw_ptx_outline *outline, cw_repair_outcome *outcome)
{
    size_t kept = 0;
    outcome->lost.count = outcome->lost_count = 0;
    CW_EACH(each, outline->symbols) {
        const cw_ptx_symbol *symbol = *each;
        kept += symbol->is_kernel && !symbol->reason;
        if (symbol->is_kernel && symbol->reason && outcome->lost_count++ < CW_MOST_LOST)
            CW_PUSH(arena, outcome->lost, (cw_lost_kernel){symbol->name, symbol->reason});
    }
    return kept;
}

// A kernel that is left out cannot be looked up, so its launch fails without harm to the context.
static void leave_out_rejected(cw_arena *arena, attempt *last, cw_repair_outcome *outcome)
{
    cw_ptx_outline outline = cw_ptx_outline_of(arena, last->texts, last->job.units.count);
    for (int round = 0; round < MOST_ROUNDS && last->result.rejected; round++) {
        bool separable = condemn_culprits(arena, last, &outline);
        if (!list_lost(arena, &outline, outcome) || !separable)
            return;
        cw_ptx_erase_condemned(&outline);
        last->result = last->compiler.compile(arena, &last->compiler, &last->job);
        last->result.rejected &= !last->result.cubin;
    }
}

static bool sizes_shared_memory_at_launch(const builder *b)
{
    for (size_t i = 0; i < b->order->units.count; i++)
        if (b->units[i].kind == CW_PTX && strstr(b->units[i].bytes.data, ".extern .shared"))
            return true;
    return false;
}

// PTX reports its own target as the virtual architecture, and nothing has checked it.
static void leave_ptx(const builder *b, cw_built *built)
{
    cw_repair_outcome *outcome = &built->outcome;
    outcome->target = target_for(b, &b->source, b->order->driver.cuda);
    if (b->order->relocatable)
        outcome->refusal = "its device link must be made again, which takes nvJitLink or the GPU itself";
    else if (outcome->target.suffix != b->source.suffix)
        outcome->refusal =
            "only a compiler can tell whether it needs another GPU's own features, and no ptxas "
            "for this GPU and driver was found";
    else if (would_mislead_cub(b, 0, outcome->target.sm))
        outcome->refusal =
            "Thrust and CUB need its virtual architecture kept, which takes a compiler, and no "
            "ptxas for this GPU and driver was found";
    else
        built->ptx = cw_slice_of(text_for(b, 0, &outcome->target));
    built->options = b->order->units.items->options;
}

static void take_result(const builder *b, const attempt *last, cw_built *built)
{
    const cw_compiled *result = &last->result;
    cw_repair_outcome *outcome = &built->outcome;
    const char *name = outcome->compiler = last->compiler.name;
    const char *failure = result->crashed ? "crashed on it" : "cannot be used";
    outcome->target = target_for(b, &b->source, last->compiler.cuda);
    outcome->toolkit = last->compiler.cuda;
    outcome->needlessly_linked = !b->order->relocatable && !last->compiler.whole_program;
    if (!result->cubin)
        outcome->refusal = cw_format(b->arena, "%s %s: %s", name, result->rejected ? "rejects it" : failure,
                                     first_complaint(b->arena, result->log));
    else if (outcome->target.sm != b->source.sm &&
             !cw_cubin_set_virtual_sm(b->arena, result->cubin, result->size, b->source.sm))
        outcome->refusal = cw_format(b->arena,
                                     "%s writes a kind of cubin that cuwhy does not know, and in which "
                                     "it cannot restore the original architecture",
                                     name);
    else
        built->cubin = (cw_slice){(const char *)result->cubin, result->size};
}

cw_built cw_repair_build(cw_arena *arena, const cw_build_order *order)
{
    builder b = {.arena = arena, .order = order};
    cw_built built = {.outcome.refusal = unpack(&b), .is_final = true};
    built.outcome.source = b.source;
    if (built.outcome.refusal)
        return built;
    b.needs_waits = order->translated && order->sm >= FIRST_WITH_EARLY_LAUNCHES &&
                    strstr(b.units->bytes.data, CW_FOR_SM_90);
    built.outcome.dynamic_shared = sizes_shared_memory_at_launch(&b);
    attempt last = try_first_choice(&b);
    built.at_first_try = last.result.cubin != NULL;
    if (!built.at_first_try)
        last = try_others(&b, last, &built.is_final);
    built.is_final |= last.result.cubin != NULL;
    if (!last.result.cubin && last.result.rejected)
        leave_out_rejected(arena, &last, &built.outcome);
    built.is_final &= last.result.cubin || last.result.rejected;
    if (order->may_leave_ptx && !last.result.cubin && !last.result.rejected && !last.result.crashed)
        leave_ptx(&b, &built);
    else
        take_result(&b, &last, &built);
    return built;
}
