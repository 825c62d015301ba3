#include "trace/read.h"

#include <string.h>

#include "data/errors.h"
#include "os/file.h"
#include "trace/site.h"

typedef struct {
    cw_record_view view;
    const char *folder;
    unsigned slot;
    cw_traced_process *process;
} reader;

static const char *uuid_text(cw_arena *arena, const uint8_t bytes[16])
{
    cw_text text = {.arena = arena};
    cw_text_add(&text, "GPU");
    for (int i = 0; i < 16; i++)
        cw_text_addf(&text, "%s%02x", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", bytes[i]);
    return cw_text_string(&text);
}

static void read_devices(cw_arena *arena, const cw_record *record, cw_machine *machine)
{
    for (uint32_t i = 0; i < CW_MIN(record->header.device_count, CW_RECORD_DEVICES); i++) {
        const cw_record_device *device = &record->devices[i];
        bool is_sane = device->major > 0 && device->major < 100 && device->minor >= 0 && device->minor < 10;
        const char *name = CW_RECORD_TEXT(arena, device->name);
        cw_gpu gpu =
            cw_gpu_described(name, is_sane ? device->major * 10 + device->minor : CW_UNKNOWN, CW_OBSERVED);
        gpu.uuid = uuid_text(arena, device->uuid);
        gpu.pci = CW_RECORD_TEXT(arena, device->pci);
        gpu.cuda_index = (int)i;
        CW_PUSH(arena, machine->gpus, gpu);
    }
}

static void read_variables(cw_arena *arena, const cw_record_header *header, cw_machine *machine)
{
    cw_slice rest = {header->variables, sizeof header->variables};
    for (cw_slice value, name; cw_next_piece(&rest, '\0', &value) && value.size;) {
        cw_next_piece(&value, '=', &name);
        for (size_t i = 0; i < CW_VARIABLE_COUNT; i++)
            if (cw_slice_is(name, cw_variable_names[i]))
                machine->variables[i] = value.size ? cw_slice_dup(arena, value) : "";
    }
}

static void read_objects(cw_arena *arena, const cw_record *record, cw_traced_process *process)
{
    for (uint32_t i = 0; i < CW_MIN(record->header.object_count, CW_RECORD_OBJECTS); i++) {
        uint64_t at = CW_MIN(record->objects[i].path, sizeof record->paths - 1);
        const char *path = cw_record_text(arena, record->paths + at, sizeof record->paths - at);
        CW_PUSH(arena, process->objects, path ? path : "");
        if (path && record->objects[i].refused)
            CW_PUSH(arena, process->refused, path);
        if (path && cw_starts_with(cw_basename(path), "libcuda.so"))
            process->seen.libcuda.path = path;
    }
}

static cw_traced_process *read_process(cw_arena *arena, const cw_record *record, cw_command_end end)
{
    const cw_record_header *header = &record->header;
    const char *name = CW_RECORD_TEXT(arena, header->command);
    cw_traced_process *process = CW_NEW(arena, cw_traced_process);
    *process = (cw_traced_process){.pid = header->pid,
                                   .name = name ? name : "?",
                                   .failed = end.failed && !(header->exited && header->exit_status == 0),
                                   .exited = header->exited,
                                   .forked = header->forked,
                                   .runtime = header->runtime,
                                   .initialised = header->device_count > 0,
                                   .seen = {.real = true, .libcuda.state = CW_ANSWERED},
                                   .machine = &process->seen};
    if (header->driver_version > 0 && header->driver_version < CW_VERSION(100, 0))
        process->seen.driver.cuda = header->driver_version;
    read_devices(arena, record, &process->seen);
    read_variables(arena, header, &process->seen);
    read_objects(arena, record, process);
    return process;
}

static cw_traced_handle read_handle(const cw_record_view *view, const cw_record_handle *handle)
{
    return (cw_traced_handle){.kind = (enum cw_handle_kind)handle->kind,
                              .state = (enum cw_handle_state)handle->state,
                              .flags = handle->flags,
                              .value = handle->value,
                              .context = handle->context,
                              .device = handle->device,
                              .made = cw_record_read_site(view, &handle->made),
                              .ended = cw_record_read_site(view, &handle->ended)};
}

// Where it has no reason, the driver logs only the result. For code that does not fit, driver 580 logs a
// "compilation error" although it has compiled nothing.
static const char *read_reason(cw_arena *arena, const cw_record_incident *recorded)
{
    const char *reason = CW_RECORD_TEXT(arena, recorded->reason);
    if (!reason || cw_starts_with(reason, "Returning ") || strstr(reason, "due to compilation error"))
        return NULL;
    return cw_slice_dup(arena, cw_trim(cw_slice_of(reason)));
}

static void read_image(const reader *in, const cw_record_incident *recorded, cw_incident *incident)
{
    cw_arena *arena = in->view.arena;
    const char *object = cw_record_object_at(&in->view, recorded->image_address, &(uint64_t){0});
    incident->image_file = object ? object : CW_RECORD_TEXT(arena, recorded->image_path);
    if (recorded->image_number)
        incident->image_copy =
            cw_format(arena, CW_RECORD_IMAGE, in->folder, in->slot, recorded->image_number);
}

// In the numbers of CUDA 10.1 and later; 0 if the call failed for another reason than refused code.
static int refusal_of(cw_arena *arena, int result)
{
    cw_cuda_error_list errors = cw_cuda_errors(arena);
    CW_EACH(error, errors)
        if (cw_is_refused_symbol_error(error->number) &&
            (result == error->number || result == error->old_number))
            return error->number;
    return 0;
}

// nvcc gives each kernel a host function of the same name, by whose address the runtime knows it.
static void read_host_address(const cw_record_view *view, uint64_t address, cw_incident *incident)
{
    uint64_t bias = 0;
    incident->in_runtime = true;
    incident->error = refusal_of(view->arena, incident->error);
    incident->image_file = cw_record_object_at(view, address, &bias);
    if (incident->image_file && incident->role != CW_CALL_WORK) {
        cw_source_frames frames =
            cw_symbols_find(view->symbols, incident->image_file, address - bias, bias != 0);
        incident->kernel = CW_LAST(frames).function;
    }
}

static cw_incident read_incident(reader *in, const cw_record_incident *recorded)
{
    cw_arena *arena = in->view.arena;
    const cw_record_view *view = &in->view;
    in->view.objects_known = recorded->objects_known;
    cw_incident incident = {
        .process = in->process,
        .role = (enum cw_call_role)recorded->role,
        .returned = recorded->stage == CW_INCIDENT_RETURNED,
        .error = recorded->error,
        .count = recorded->count,
        .echoes = recorded->echoes,
        .launched_since = recorded->outlived & 1U << CW_CALL_LAUNCH,
        .allocated_since = recorded->outlived & 1U << CW_CALL_ALLOCATE,
        .context = recorded->context,
        .site = cw_record_read_site(view, &recorded->site),
        .handles = {read_handle(view, &recorded->handles[0]), read_handle(view, &recorded->handles[1])},
        .device = recorded->device,
        .doubt = recorded->doubt,
        .kernel = CW_RECORD_TEXT(arena, recorded->kernel),
        .reason = read_reason(arena, recorded)};
    if (!incident.kernel && !cw_is_sticky_error(incident.error))
        incident.kernel = incident.site.kernel; // runtime 12 fails on the module, before it names the kernel
    for (uint32_t i = 0; i < CW_MIN(recorded->neighbour_count, CW_RECORD_NEIGHBOURS); i++)
        CW_PUSH(arena, incident.creations, cw_record_read_site(view, &recorded->neighbours[i]));
    if (recorded->host_address)
        read_host_address(view, recorded->host_address, &incident);
    else
        read_image(in, recorded, &incident);
    in->view.objects_known = in->view.objects.count;
    incident.next_launch = cw_record_read_site(view, &recorded->next_launch);
    return incident;
}

// A healthy program that has handled a few errors should not wait for its symbol tables to be read.
static bool is_worth_reading(const cw_record *record, const cw_traced_process *process)
{
    for (const cw_record_incident *at = record->incidents; at < record->incidents + CW_RECORD_INCIDENTS;
         at++) {
        bool is_ordinary = at->error == CW_CU_OUT_OF_MEMORY ||
                           (at->error == CW_CU_NOT_FOUND && !at->image_address && !at->host_address &&
                            at->role != CW_CALL_LAUNCH) ||
                           at->role == CW_CALL_INIT;
        if (at->stage != CW_INCIDENT_FREE && (process->failed || process->forked || !is_ordinary))
            return true;
    }
    return false;
}

// An old runtime's other failures are the program's own business. Loading lazily, runtime 11.8 also looks
// variables up in the null module that a refused load has left it with.
static bool is_runtime_noise(const cw_incident *incident)
{
    const cw_traced_handle *first = incident->handles;
    if (incident->in_runtime)
        return !incident->error;
    return incident->process->refused.count && first->kind == CW_HANDLE_MODULE &&
           first->state == CW_HANDLE_NULL && (incident->site.runtime_call || !incident->site.function);
}

static void read_record(cw_trace *trace, reader *in)
{
    cw_arena *arena = in->view.arena;
    const cw_record *record = in->view.record;
    in->process = read_process(arena, record, trace->end);
    in->view.objects = in->process->objects;
    CW_PUSH(arena, trace->processes, in->process);
    trace->unknown_table |= in->process->runtime & CW_RUNTIME_UNKNOWN_TABLE;
    trace->incomplete |= record->header.incidents_dropped && in->process->failed;
    if (!is_worth_reading(record, in->process))
        return;
    for (const cw_record_incident *at = record->incidents; at < record->incidents + CW_RECORD_INCIDENTS;
         at++) {
        if (at->stage == CW_INCIDENT_FREE)
            continue;
        cw_incident incident = read_incident(in, at);
        if (!is_runtime_noise(&incident))
            CW_PUSH(arena, trace->incidents, incident);
        if (at->role == CW_CALL_INIT && !in->process->initialised)
            in->process->seen.libcuda.error = at->error;
    }
}

static int compare_times(const void *a, const void *b)
{
    uint64_t left = ((const cw_incident *)a)->site.time, right = ((const cw_incident *)b)->site.time;
    return (left > right) - (left < right);
}

cw_trace cw_collect_trace(cw_arena *arena, const char *folder, cw_command_end end)
{
    cw_trace trace = {.end = end, .incomplete = cw_path_type(cw_format(arena, CW_RECORD_OVERFLOW, folder))};
    cw_symbols symbols = {.arena = arena};
    cw_record *record = CW_NEW(arena, cw_record);
    for (unsigned slot = 0; slot < CW_RECORD_SLOTS; slot++) {
        cw_file file;
        cw_error ignored;
        if (!cw_file_open(&file, cw_format(arena, CW_RECORD_FILE, folder, slot), &ignored))
            continue;
        cw_source source = cw_file_source(&file);
        if (cw_read(&source, 0, record, sizeof *record) && record->header.magic == CW_RECORD_MAGIC)
            read_record(
                &trace,
                &(reader){{.arena = arena, .symbols = &symbols, .record = record}, folder, slot, NULL});
        cw_file_close(&file);
    }
    CW_SORT(trace.incidents, compare_times);
    return trace;
}

// The host may list it as "MIG-...".
static cw_gpu *find_by_uuid(const cw_machine *machine, const char *uuid)
{
    CW_EACH(gpu, machine->gpus)
        if (gpu->uuid && cw_ends_with(gpu->uuid, uuid + strlen("GPU")))
            return gpu;
    return NULL;
}

cw_machine cw_trace_join_host(cw_arena *arena, const cw_traced_process *process, const cw_machine *host)
{
    const cw_machine *seen = &process->seen;
    cw_machine joined = *host;
    memcpy(joined.variables, seen->variables, sizeof joined.variables);
    if (!cw_equal(seen->libcuda.path, host->libcuda.path))
        joined.libcuda = seen->libcuda;
    joined.libcuda.state = CW_ANSWERED;
    joined.libcuda.error = seen->libcuda.error;
    if (seen->driver.cuda != CW_UNKNOWN && !seen->libcuda.error && seen->driver.cuda != host->driver.cuda)
        joined.driver = seen->driver; // it has a libcuda of its own, such as a forward-compatible one
    memset(&joined.gpus, 0, sizeof joined.gpus);
    CW_EACH(gpu, host->gpus) {
        CW_PUSH(arena, joined.gpus, *gpu);
        if (process->initialised || seen->libcuda.error)
            CW_LAST(joined.gpus).cuda_index = CW_NO_INDEX;
    }
    CW_EACH(gpu, seen->gpus) {
        cw_gpu *listed = find_by_uuid(&joined, gpu->uuid);
        if (listed) {
            listed->cuda_index = gpu->cuda_index;
            listed->sm = gpu->sm;
        } else {
            CW_PUSH(arena, joined.gpus, *gpu);
        }
    }
    return joined;
}
