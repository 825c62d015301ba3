// The tables are changed in place, because runtime 11.8 rejects a copy. Word 0 of each is its size in bytes.
#include "shim/old_runtime.h"

#include "shim/image.h"
#include "shim/incident.h"
#include "shim/journal.h"
#include "shim/memory.h"
#include "shim/watch.h"

#include <dlfcn.h>
#include <string.h>

#define LOADER_TABLE "\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a\x89\x87\xd9\x39\x12\xfd\x9d\xf9"
#define CALLBACK_TABLE "\xa0\x94\x79\x8c\x2e\x74\x2e\x74\x93\xf2\x08\x00\x20\x0c\x0a\x66"
enum { ID_BYTES = 16, MOST_WORDS = 16 };

// Runtime 9.2 uses the first, and 10.0 to 11.8 the second. Both begin (CUmodule *, wrapper).
enum { OLD_LOADER_SLOT = 1, LOADER_SLOT = 6 };
static cw_word loaders[LOADER_SLOT + 1];

// The runtime reports each call whose switch is on, before and after. Profilers are served that way.
enum { REPORT_SLOT = 1, SWITCHES_SLOT = 2 };
// A bit that the driver does not use, so a profiler's own switches can be told from ours.
#define OUR_SWITCH (UINT32_C(1) << 30)
static cw_word reporter;
static uint32_t *switches;

typedef struct {
    uint32_t size;
    uint64_t other[4];
    const int *result;
    const char *name;
    const cw_word *arguments;
    uint64_t context[2];
    uint32_t id, has_returned;
    uint64_t more[4];
} call_report;

static int load(int slot, const cw_word *words)
{
    cw_shim_function real = (cw_shim_function)cw_shim_pointer(loaders[slot]);
    const void *image = cw_shim_pointer(words[1]);
    cw_shim_self.caller = NULL;
    if (cw_shim_image_unwrap(image) != image)
        return cw_shim_watch(&cw_shim_apis[CW_API_loadModule], real, words);
    cw_shim_journal_note_runtime(CW_RUNTIME_UNKNOWN_TABLE);
    return cw_shim_invoke(real, words);
}

static int old_loader_hook(CW_SHIM_PARAMETERS)
{
    return load(OLD_LOADER_SLOT, (const cw_word[]){CW_SHIM_ARGUMENTS});
}

static int loader_hook(CW_SHIM_PARAMETERS)
{
    return load(LOADER_SLOT, (const cw_word[]){CW_SHIM_ARGUMENTS});
}

static void hear_report(const call_report *report)
{
    // A newer runtime in the same process fails in the driver, where that is on record already.
    if (!report->has_returned)
        cw_shim_self.has_incident = false;
    if (!report->has_returned || !*report->result || cw_shim_self.has_incident)
        return;
    for (const cw_shim_api *api = cw_shim_apis + CW_API_COUNT; api < cw_shim_apis + CW_API_ALL; api++)
        if (api->since == (int)report->id && !cw_is_sticky_error(*report->result))
            cw_shim_incident_in_runtime(&(cw_shim_call){.api = api, .words = report->arguments},
                                        *report->result);
}

static int report_hook(CW_SHIM_PARAMETERS)
{
    const call_report *report = cw_shim_pointer(a1);
    uint32_t on = __atomic_load_n(&switches[(uint32_t)a0], __ATOMIC_RELAXED);
    if (on & OUR_SWITCH && report->size == sizeof *report && report->id == (uint32_t)a0)
        hear_report(report);
    return on == OUR_SWITCH ? 0 : ((cw_shim_function)cw_shim_pointer(reporter))(CW_SHIM_ARGUMENTS);
}

static bool has_function(const cw_word *table, size_t slot)
{
    Dl_info info;
    return table[0] % sizeof *table == 0 && table[0] <= MOST_WORDS * sizeof *table &&
           table[0] > slot * sizeof *table && dladdr(cw_shim_pointer(table[slot]), &info);
}

// False if the slot cannot be written, or another driver's table was the first.
static bool hook(cw_word *slot, cw_word *original, cw_shim_function function)
{
    cw_shim_lock();
    if (!*original)
        *original = *slot;
    bool hooked = *slot == (cw_word)function || (*slot == *original && cw_shim_poke(slot, (cw_word)function));
    cw_shim_unlock();
    return hooked;
}

static bool watch_loads(cw_word *table)
{
    bool has_both = table[0] > LOADER_SLOT * sizeof *table;
    return has_function(table, OLD_LOADER_SLOT) && (!has_both || has_function(table, LOADER_SLOT)) &&
           hook(&table[OLD_LOADER_SLOT], &loaders[OLD_LOADER_SLOT], old_loader_hook) &&
           (!has_both || hook(&table[LOADER_SLOT], &loaders[LOADER_SLOT], loader_hook));
}

static bool watch_calls(cw_word *table)
{
    if (!has_function(table, REPORT_SLOT) || !has_function(table, SWITCHES_SLOT))
        return false;
    uint32_t *found = NULL;
    size_t count = 0;
    ((void (*)(uint32_t **, size_t *))cw_shim_pointer(table[SWITCHES_SLOT]))(&found, &count);
    __sync_bool_compare_and_swap(&switches, NULL, found);
    if (!found || found != switches || !hook(&table[REPORT_SLOT], &reporter, report_hook))
        return false;
    for (const cw_shim_api *api = cw_shim_apis + CW_API_COUNT; api < cw_shim_apis + CW_API_ALL; api++)
        if (api->since && (uint32_t)api->since < (uint32_t)count)
            __sync_fetch_and_or(&found[api->since], OUR_SWITCH);
    return true;
}

void cw_shim_old_runtime_watch(cw_word *table, const void *id)
{
    if (!table || !(cw_shim_journal_runtime() & CW_RUNTIME_OLD))
        return;
    if (memcmp(id, LOADER_TABLE, ID_BYTES) == 0)
        cw_shim_journal_note_runtime(watch_loads(table) ? CW_RUNTIME_LOADS_SEEN : CW_RUNTIME_UNKNOWN_TABLE);
    else if (memcmp(id, CALLBACK_TABLE, ID_BYTES) == 0 && watch_calls(table))
        cw_shim_journal_note_runtime(CW_RUNTIME_CALLS_SEEN);
}
