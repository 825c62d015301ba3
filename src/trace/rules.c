// Picks the failed calls that matter. Libraries provoke many errors on purpose, so most count only if the
// command failed and the process launched nothing afterwards (docs/run.md).
#include "trace/rules.h"

#include <inttypes.h>
#include <string.h>

#include "base/demangle.h"
#include "check/check.h"

enum { MOST_FINDINGS = 10 };

#define SEEN(...) cw_evidence_add(report, finding, CW_OBSERVED, __VA_ARGS__)

// A finding, and how often its cause came again.
typedef struct {
    cw_finding *finding;
    const cw_traced_process *first;
    uint64_t calls;
    bool in_other_processes;
    cw_strings later_calls; // other calls that the same misuse made fail
} tally;

typedef struct {
    const cw_incident *incident;
    size_t tally;
} misuse;

typedef struct {
    cw_report *report;
    cw_arena *arena;
    const cw_trace *trace;
    CW_VEC(tally) tallies;
    CW_VEC(misuse) misuses; // those that are errors
} inquiry;

// The call that got a null handle because `cause` had failed to make one; NULL if there is none.
static const cw_incident *consequence_of(const cw_trace *trace, const cw_incident *cause)
{
    const char *call = cause->site.driver_call;
    bool makes_code = cause->role == CW_CALL_LOAD || cause->role == CW_CALL_LOOKUP;
    if (!cause->error || (!makes_code && cause->role != CW_CALL_CREATE))
        return NULL;
    for (const cw_incident *later = cause + 1; later <= &CW_LAST(trace->incidents); later++) {
        if (later->process != cause->process || later->site.thread != cause->site.thread)
            continue;
        for (const cw_traced_handle *at = later->handles; at < later->handles + 2; at++) {
            bool is_its_kind = at->kind == CW_HANDLE_EVENT    ? strstr(call, "Event") != NULL
                               : at->kind == CW_HANDLE_STREAM ? strstr(call, "Stream") != NULL
                                                              : makes_code && at->kind != CW_HANDLE_CONTEXT;
            if (at->kind && is_its_kind && (at->state == CW_HANDLE_NULL || at->state == CW_HANDLE_UNSEEN))
                return later;
        }
    }
    return NULL;
}

static bool is_consequence(const cw_trace *trace, const cw_incident *incident)
{
    for (const cw_incident *earlier = trace->incidents.items; earlier < incident; earlier++)
        if (consequence_of(trace, earlier) == incident)
            return true;
    return false;
}

static cw_finding *blame_call(const inquiry *in, const cw_incident *incident, cw_code code, const char *what)
{
    cw_finding *finding =
        cw_finding_add(in->report, code, CW_ERROR, "%s %s", cw_call_label(in->arena, &incident->site), what);
    cw_trace_add_outcome(in->report, finding, in->trace, incident);
    return finding;
}

static cw_finding *blame_fork(const inquiry *in, const cw_incident *incident)
{
    cw_finding *finding = blame_call(in, incident, CW_CODE_FORK_AFTER_INIT,
                                     "ran in a process that was forked after CUDA had started");
    cw_evidence_add(in->report, finding, CW_INFERRED,
                    "no context, stream or event survives a fork, and the child cannot start CUDA again");
    if (incident->site.python_file)
        cw_fix_add(in->report, finding, "multiprocessing.set_start_method(\"spawn\")",
                   "start workers afresh with this line of Python, or before the first CUDA call");
    else
        cw_fix_add(in->report, finding, NULL, "fork before the first CUDA call, or exec in the child");
    return finding;
}

// A worker that only drops its parent's objects, or asks whether there is a GPU, does no harm.
static bool attempts_work(const cw_incident *incident)
{
    const char *name = cw_call_name(&incident->site);
    if (!incident->site.runtime_call)
        return incident->role != CW_CALL_QUERY && incident->role != CW_CALL_DESTROY &&
               incident->role != CW_CALL_RELEASE && incident->role != CW_CALL_INIT &&
               incident->role != CW_CALL_PRIMARY_END;
    static const char *const work[] = {"Launch", "Malloc", "Alloc",  "Memcpy",
                                       "Memset", "Create", "Record", "Synchronize"};
    for (size_t i = 0; i < CW_COUNT(work); i++)
        if (strstr(name, work[i]))
            return true;
    return false;
}

static const cw_incident *failed_allocation_before(const cw_trace *trace, const cw_incident *incident)
{
    for (const cw_incident *earlier = trace->incidents.items; earlier < incident; earlier++)
        if (earlier->process == incident->process && earlier->error == CW_CU_OUT_OF_MEMORY &&
            !earlier->allocated_since)
            return earlier;
    return NULL;
}

static cw_finding *blame_kernel(const inquiry *in, const cw_incident *incident)
{
    cw_report *report = in->report;
    cw_finding *finding =
        cw_finding_add(report, CW_CODE_NOT_SETUP, CW_ERROR, "a kernel %s%s",
                       incident->error == CW_CU_ASSERT ? "failed an assertion" : "faulted on the GPU",
                       incident->doubt.built_for ? ", after translated code had been launched"
                                                 : "; the installation is not at fault");
    cw_trace_add_outcome(report, finding, in->trace, incident);
    cw_evidence_add(report, finding, CW_INFERRED,
                    "kernels run asynchronously, so that call was only the first to notice");
    if (incident->kernel)
        SEEN("the last kernel that its thread launched was %s",
             cw_brief_name(in->arena, finding->kernels.items[0]));
    if (incident->echoes)
        SEEN("%" PRIu64 " later call%s only repeated the error", incident->echoes,
             cw_plural(incident->echoes));
    const cw_incident *allocation = failed_allocation_before(in->trace, incident);
    if (allocation)
        SEEN("before that, %s ran out of memory; if that went unchecked, it is the cause",
             cw_call_label(in->arena, &allocation->site));
    // A failing GPU gives the same errors, though far more rarely.
    finding->certainty = incident->error == CW_CU_ASSERT ? CW_CERTAIN : CW_LIKELY;
    cw_fix_add(report, finding, "export CUDA_LAUNCH_BLOCKING=1",
               "run it again so that the faulty launch itself fails");
    if (incident->doubt.built_for) {
        finding->certainty = CW_POSSIBLE;
        cw_trace_add_doubt(report, finding, incident->doubt);
    }
    return finding;
}

// A program may try a size and fall back on a smaller one, but a launch is meant to run.
static cw_finding *blame_shared_memory(const inquiry *in, const cw_incident *incident)
{
    cw_translation_doubt doubt = incident->doubt;
    cw_finding *finding = blame_call(
        in, incident, CW_CODE_CALL_FAILED,
        cw_format(in->arena,
                  "asked for %u bytes of shared memory for a translated kernel, which may have %u here",
                  doubt.shared_asked, doubt.shared_allowed));
    if (incident->role != CW_CALL_LAUNCH && !cw_was_fatal(incident)) {
        finding->severity = CW_WARNING;
        cw_evidence_add(in->report, finding, CW_INFERRED,
                        "the program may have expected this error and handled it");
    }
    cw_trace_add_doubt(in->report, finding, doubt);
    return finding;
}

static cw_finding *blame_memory(const inquiry *in, const cw_incident *incident)
{
    cw_finding *finding =
        blame_call(in, incident, CW_CODE_NOT_SETUP, "ran out of memory; the installation is not at fault");
    finding->certainty = CW_LIKELY; // that this ended the program
    cw_fix_add(in->report, finding, "nvidia-smi --query-compute-apps=pid,name,used_memory --format=csv",
               "use a smaller batch or problem, or see who else holds the GPU's memory");
    return finding;
}

static cw_finding *blame_start(const inquiry *in, const cw_incident *incident)
{
    size_t before = in->report->findings.count;
    cw_check_machine(in->report, incident->process->machine);
    if (in->report->findings.count == before)
        return NULL;
    cw_report *report = in->report;
    cw_finding *finding = CW_LAST(report->findings);
    // Many programs try CUDA and go on without it, and may then fail for any other reason.
    finding->certainty = CW_MAX(finding->certainty, CW_LIKELY);
    SEEN("CUDA did not start in %s", incident->process->name);
    return finding;
}

// Loads and attribute queries are how libraries find out what fits. A launch is meant to run.
static bool refusal_matters(const cw_incident *incident)
{
    if (cw_was_fatal(incident) || incident->role == CW_CALL_LAUNCH)
        return true;
    if (incident->site.library)
        return false;
    return incident->role == CW_CALL_WORK || strstr(cw_call_name(&incident->site), "Launch");
}

static cw_finding *blame(const inquiry *in, const cw_incident *incident, bool had_consequence)
{
    int error = incident->error;
    if (incident->process->forked && error == CW_CU_NOT_INITIALIZED)
        return attempts_work(incident) ? blame_fork(in, incident) : NULL;
    if (cw_is_sticky_error(error))
        return blame_kernel(in, incident);
    if (incident->doubt.shared_asked)
        return blame_shared_memory(in, incident);
    if (cw_trace_is_refusal(in->arena, incident))
        return had_consequence || refusal_matters(incident)
                   ? cw_trace_blame_code(in->report, in->trace, incident)
                   : NULL;
    if (incident->role == CW_CALL_INIT)
        return incident->process->failed && !incident->process->initialised ? blame_start(in, incident)
                                                                            : NULL;
    if (error == CW_CU_OUT_OF_MEMORY &&
        (had_consequence || (cw_was_fatal(incident) && !incident->allocated_since)))
        return blame_memory(in, incident);
    cw_finding *finding = cw_trace_blame_handle(in->report, in->trace, incident);
    return !finding && had_consequence ? blame_call(in, incident, CW_CODE_CALL_FAILED, "failed") : finding;
}

// One cause is one finding, however many calls and ranks share it. Returns the index of its tally.
static size_t count(inquiry *in, cw_finding *finding, const cw_traced_process *process, uint64_t calls)
{
    CW_EACH(known, in->tallies) {
        if (!cw_equal(known->finding->message, finding->message))
            continue;
        known->calls += calls;
        known->in_other_processes |= process != known->first;
        CW_EACH(kernel, finding->kernels)
            cw_strings_add_once(in->arena, &known->finding->kernels, *kernel);
        return (size_t)(known - in->tallies.items);
    }
    CW_PUSH(in->arena, in->tallies, (tally){.finding = finding, .first = process, .calls = calls});
    return in->tallies.count - 1;
}

static void add_aftermath(const inquiry *in, cw_finding *finding, const cw_incident *incident)
{
    cw_report *report = in->report;
    for (const cw_incident *later = incident; (later = consequence_of(in->trace, later));)
        SEEN("%s failed later only because it got the handle that was not made",
             cw_call_label(in->arena, &later->site));
    // Without symbols, a call through the runtime looks like a direct one.
    bool may_use_runtime = incident->site.runtime_call || !incident->site.function;
    if (incident->next_launch.time && incident->error && !cw_is_sticky_error(incident->error)) {
        const char *place = cw_call_place(in->arena, &incident->next_launch);
        SEEN("the thread's next launch%s%s succeeded%s", place ? ", at " : "",
             place ? cw_format(in->arena, "%s,", place) : "",
             may_use_runtime
                 ? "; a cudaGetLastError after it only repeats this error, unless the program had fetched it"
                 : "");
    }
}

static bool joins_earlier_misuse(inquiry *in, const cw_incident *incident)
{
    CW_EACH(earlier, in->misuses) {
        if (!cw_trace_is_same_misuse(in->trace, earlier->incident, incident))
            continue;
        tally *known = &in->tallies.items[earlier->tally];
        const char *label = cw_call_label(in->arena, &incident->site);
        if (incident->returned && cw_equal(label, cw_call_label(in->arena, &earlier->incident->site)))
            known->calls += incident->count;
        else
            cw_strings_add_once(in->arena, &known->later_calls,
                                incident->returned ? label
                                                   : cw_format(in->arena, "%s, which never returned", label));
        return true;
    }
    return false;
}

static void examine(inquiry *in, const cw_incident *incident)
{
    if (is_consequence(in->trace, incident) || joins_earlier_misuse(in, incident))
        return;
    const cw_incident *consequence = consequence_of(in->trace, incident);
    bool had_consequence = consequence && (consequence->role != CW_CALL_DESTROY || incident->process->failed);
    cw_finding *finding = blame(in, incident, had_consequence);
    if (!finding)
        return;
    add_aftermath(in, finding, incident);
    size_t index = count(in, finding, incident->process, incident->count);
    if (finding->code == CW_CODE_HANDLE_MISUSE && finding->severity == CW_ERROR)
        CW_PUSH(in->arena, in->misuses, (misuse){incident, index});
}

static void examine_mapped(inquiry *in, const cw_traced_process *process)
{
    size_t before = in->report->findings.count;
    cw_trace_blame_mapped(in->report, process);
    for (size_t i = before; i < in->report->findings.count; i++)
        count(in, in->report->findings.items[i], process, 1);
}

// With nothing better to show, an error that may have been handled is worth a warning.
static cw_finding *suspect(const inquiry *in, const cw_incident *incident)
{
    bool is_refusal = cw_trace_is_refusal(in->arena, incident);
    bool is_cleanup = incident->role == CW_CALL_DESTROY || incident->role == CW_CALL_RELEASE ||
                      strstr(cw_call_name(&incident->site), "Destroy") ||
                      strstr(cw_call_name(&incident->site), "Free");
    // Without symbols, the runtime's lookup for a launch cannot be told from one for a query.
    bool may_be_launch =
        incident->role == CW_CALL_LOOKUP && !incident->site.runtime_call && !incident->site.function;
    if (is_refusal && !incident->site.library &&
        (incident->process->failed || !incident->launched_since || may_be_launch))
        return cw_trace_blame_code(in->report, in->trace, incident);
    if (!incident->error || !cw_was_fatal(incident) || incident->allocated_since || is_cleanup)
        return NULL;
    if (incident->process->forked && incident->error == CW_CU_NOT_INITIALIZED)
        return blame_fork(in, incident);
    return incident->role == CW_CALL_INIT
               ? NULL
               : blame_call(in, incident, CW_CODE_CALL_FAILED, "failed before the command did");
}

static void examine_suspects(inquiry *in)
{
    CW_EACH(incident, in->trace->incidents) {
        cw_finding *finding = suspect(in, incident);
        if (!finding)
            continue;
        finding->severity = CW_WARNING;
        finding->certainty = CW_POSSIBLE;
        cw_evidence_add(in->report, finding, CW_INFERRED,
                        "the program may have expected this error and handled it");
        count(in, finding, incident->process, incident->count);
        return;
    }
}

static bool has_error(const inquiry *in)
{
    CW_EACH(each, in->tallies)
        if (each->finding->severity == CW_ERROR)
            return true;
    return false;
}

static void list_findings(const inquiry *in, size_t start)
{
    cw_report *report = in->report;
    report->findings.count = start;
    for (cw_severity severity = CW_ERROR; severity <= CW_NOTE; severity++) {
        CW_EACH(each, in->tallies) {
            cw_finding *finding = each->finding;
            if (finding->severity != severity)
                continue;
            if (each->later_calls.count)
                SEEN("the same cause later hit %s", cw_list_in_words(in->arena, each->later_calls, 3));
            if (each->calls > 1)
                SEEN("it happened %" PRIu64 " times%s", each->calls,
                     each->in_other_processes ? ", in several processes" : "");
            CW_PUSH(in->arena, report->findings, finding);
        }
    }
    size_t left_out = report->findings.count - CW_MIN(report->findings.count, start + MOST_FINDINGS);
    report->findings.count -= left_out;
    if (left_out)
        cw_evidence_add(report, CW_LAST(report->findings), CW_OBSERVED, "%zu more finding%s left out",
                        left_out, left_out == 1 ? " is" : "s are");
}

void cw_rule_trace(cw_report *report, const cw_trace *trace)
{
    inquiry in = {.report = report, .arena = report->facts->arena, .trace = trace};
    size_t start = report->findings.count;
    CW_EACH(incident, trace->incidents)
        examine(&in, incident);
    if (!has_error(&in))
        CW_EACH(process, trace->processes)
            examine_mapped(&in, *process);
    if (!has_error(&in))
        examine_suspects(&in);
    list_findings(&in, start);
}
