#include "shim/incident.h"

#include "shim/image.h"
#include "shim/journal.h"
#include "shim/objects.h"
#include "shim/pool.h"
#include "shim/site.h"

#include <string.h>

// A bit for each role whose next success is news for some incident.
static atomic_uint awaited_roles;
static uint64_t latest_incident_time;

// When the record is full, errors that programs often provoke on purpose go first.
static int importance(const cw_record_incident *incident)
{
    if (incident->stage == CW_INCIDENT_FREE)
        return 0;
    if (incident->stage == CW_INCIDENT_IN_CALL)
        return 5;
    if (incident->error == 0 || incident->error == CW_CU_INVALID_HANDLE ||
        cw_is_sticky_error(incident->error))
        return 4;
    if (cw_is_image_error(incident->error) || incident->host_address || incident->doubt.built_for ||
        (incident->error == CW_CU_NOT_FOUND && incident->role == CW_CALL_LAUNCH))
        return 3;
    return incident->outlived & 1U << CW_CALL_LAUNCH ? 1 : 2;
}

// Among equals the latest makes room, since the first failure matters most.
static cw_record_incident *make_room(cw_record *record)
{
    cw_record_incident *victim = record->incidents;
    for (cw_record_incident *at = victim; at < record->incidents + CW_RECORD_INCIDENTS; at++)
        if (importance(at) < importance(victim) ||
            (importance(at) == importance(victim) && at->site.time > victim->site.time))
            victim = at;
    if (victim->stage != CW_INCIDENT_FREE)
        record->header.incidents_dropped++;
    if (victim->stage == CW_INCIDENT_IN_CALL)
        return NULL;
    memset(victim, 0, sizeof *victim);
    return victim;
}

static void write_handle(const cw_shim_operand *operand, cw_record_handle *out)
{
    *out = (cw_record_handle){
        .value = operand->value, .device = -1, .kind = operand->kind, .state = operand->state};
    const cw_shim_handle *known = operand->known;
    if (!known)
        return;
    out->context = known->context;
    out->device = known->device;
    out->flags = known->flags;
    if (known->made.time && known->made.time < cw_shim_journal_fork_time())
        out->flags |= CW_HANDLE_INHERITED;
    cw_shim_site_write(&known->made, &out->made);
    if (operand->state != CW_HANDLE_LIVE)
        cw_shim_site_write(known->ended.time ? &known->ended : &cw_shim_handles_root(known)->ended,
                           &out->ended);
}

// The kernel, module or library among the call's arguments.
static const cw_shim_handle *code_of(const cw_shim_call *call)
{
    for (int i = 0; i < call->operand_count; i++) {
        enum cw_handle_kind kind = call->operands[i].kind;
        if (kind == CW_HANDLE_KERNEL || kind == CW_HANDLE_MODULE || kind == CW_HANDLE_LIBRARY)
            return call->operands[i].known;
    }
    return NULL;
}

static cw_shim_image image_of(const cw_shim_call *call)
{
    const cw_shim_handle *code = code_of(call);
    return code ? cw_shim_handles_root(code)->image : cw_shim_image_of(call);
}

static cw_word host_address_of(const cw_shim_call *call)
{
    return cw_shim_argument(call, 'h') | cw_shim_argument(call, 'v');
}

static void write_kernel(const cw_shim_call *call, int error, cw_record_incident *incident)
{
    const char *asked = cw_shim_pointer(cw_shim_argument(call, 'n'));
    cw_shim_operand last = {.value = cw_shim_self.last_kernel, .kind = CW_HANDLE_KERNEL};
    cw_shim_handles_classify(&last);
    // A kernel's fault surfaces in some later call, which is innocent.
    const cw_shim_handle *code = cw_is_sticky_error(error) ? last.known : code_of(call);
    uint32_t name = code ? code->name : 0;
    if (asked && !cw_is_sticky_error(error))
        name = cw_shim_pool_add_text(asked);
    cw_shim_pool_read_text(name, incident->kernel, sizeof incident->kernel);
}

static enum cw_handle_kind suspect_kind(const cw_record_incident *incident)
{
    for (const cw_record_handle *at = incident->handles; at < incident->handles + 2; at++)
        if (at->state != CW_HANDLE_LIVE)
            return (enum cw_handle_kind)at->kind;
    return CW_HANDLE_EVENT;
}

static cw_record_incident *write_call(cw_record *record, const cw_shim_call *call, cw_shim_current current)
{
    cw_record_incident *incident = make_room(record);
    if (!incident)
        return NULL;
    incident->role = call->api->role;
    incident->count = 1;
    incident->context = current.context;
    incident->device = current.device;
    incident->objects_known = record->header.object_count;
    cw_shim_site_write(&call->site, &incident->site);
    write_kernel(call, 0, incident);
    for (int i = 0; i < call->operand_count; i++)
        write_handle(&call->operands[i], &incident->handles[i]);
    cw_shim_handles_list_recent(suspect_kind(incident), incident);
    latest_incident_time = call->site.time;
    return incident;
}

static void update_keep(cw_record *record)
{
    uint32_t keep = 0;
    for (size_t i = 0; i < CW_RECORD_INCIDENTS; i++)
        keep |= importance(&record->incidents[i]) > 1;
    record->header.keep = keep;
}

static void publish(cw_record *record, cw_record_incident *incident, uint32_t stage)
{
    atomic_thread_fence(memory_order_release);
    incident->stage = stage;
    update_keep(record);
}

static bool has_dead_operand(const cw_shim_call *call)
{
    for (int i = 0; i < call->operand_count; i++)
        if (call->operands[i].known && call->operands[i].state != CW_HANDLE_LIVE)
            return true;
    return false;
}

void cw_shim_incident_begin(cw_shim_call *call)
{
    cw_shim_current current = cw_shim_driver_current();
    cw_shim_lock();
    cw_record *record = cw_shim_journal();
    if (record) {
        cw_shim_site_take(call, has_dead_operand(call) ? CW_SITE_NEWS : CW_SITE_INCIDENT);
        call->incident = write_call(record, call, current);
    }
    if (call->incident)
        publish(record, call->incident, CW_INCIDENT_IN_CALL);
    cw_shim_unlock();
}

void cw_shim_incident_retract(cw_shim_call *call)
{
    cw_shim_lock();
    publish(cw_shim_journal(), call->incident, CW_INCIDENT_FREE);
    cw_shim_unlock();
}

// The upper half says what failed and the lower half where, so that a call whose stack was not taken can
// still be matched.
static uint64_t key_of(const cw_shim_call *call, int error)
{
    uint64_t what[] = {call->site.api, (uint64_t)error, cw_is_image_error(error) ? image_of(call).address : 0,
                       host_address_of(call)};
    for (int i = 0; i < call->operand_count; i++)
        what[3] = what[3] << 8 | call->operands[i].state;
    return (cw_shim_hash(what, sizeof what) | UINT64_C(1) << 63) >> 32 << 32 | call->site.stack;
}

static cw_record_incident *earlier_incident(cw_record *record, uint64_t key, int error)
{
    for (cw_record_incident *at = record->incidents; at < record->incidents + CW_RECORD_INCIDENTS; at++) {
        if (at->stage != CW_INCIDENT_RETURNED || at->error != error)
            continue;
        if (cw_is_sticky_error(error) || at->key == key || (!(uint32_t)key && at->key >> 32 == key >> 32))
            return at;
    }
    return NULL;
}

static void complete(const cw_shim_call *call, int error, cw_record_incident *incident)
{
    incident->error = error;
    incident->doubt = call->doubt;
    memcpy(incident->reason, call->reason, strlen(call->reason) + 1);
    write_kernel(call, error, incident);
    incident->host_address = host_address_of(call);
    if (cw_is_image_error(error)) {
        cw_shim_image image = image_of(call);
        cw_shim_image_save(&image, incident);
    } else if (error == CW_CU_NOT_FOUND) {
        // This is how a device link fails. Its inputs lie elsewhere in the file, so a copy would not tell.
        cw_shim_image image = image_of(call);
        if (image.linked)
            incident->image_address = image.address;
    }
}

static void finish(cw_record *record, cw_shim_call *call, int error, cw_shim_current current)
{
    cw_shim_self.has_incident = true;
    cw_shim_site_take(call, CW_SITE_INCIDENT);
    uint64_t key = key_of(call, error);
    cw_record_incident *incident = earlier_incident(record, key, error);
    if (incident) {
        *(cw_is_sticky_error(error) ? &incident->echoes : &incident->count) += 1;
        incident->outlived = 0;
        if (call->incident)
            call->incident->stage = CW_INCIDENT_FREE;
    } else {
        cw_shim_site_take(call, CW_SITE_NEWS);
        key = key_of(call, error);
        incident = call->incident ? call->incident : write_call(record, call, current);
        if (!incident)
            return;
        incident->key = key;
        complete(call, error, incident);
        cw_shim_self.failure_key = error && call->api->role != CW_CALL_LAUNCH ? key : 0;
    }
    awaited_roles = 1U << CW_CALL_LAUNCH | 1U << CW_CALL_ALLOCATE;
    publish(record, incident, CW_INCIDENT_RETURNED);
}

// An old runtime loads every module and looks up every name in it, used or not. So what fails then only marks
// its file, and becomes an incident if the program asks for it.
static bool note_refusal(cw_record *record, const cw_shim_call *call, int error)
{
    const cw_shim_handle *module = call->operand_count ? call->operands[0].known : NULL;
    bool is_load = call->api == &cw_shim_apis[CW_API_loadModule] && cw_is_image_error(error);
    bool is_lookup = module && module->made.api == CW_API_loadModule && error == CW_CU_NOT_FOUND;
    cw_record_object *object =
        is_load || is_lookup ? cw_shim_objects_find(record, image_of(call).address) : NULL;
    if (object)
        object->refused = 1;
    return object != NULL;
}

void cw_shim_incident_finish(cw_shim_call *call, int error)
{
    cw_shim_current current = cw_shim_driver_current();
    cw_shim_lock();
    cw_record *record = cw_shim_journal();
    if (record && !note_refusal(record, call, error))
        finish(record, call, error, current);
    cw_shim_unlock();
}

void cw_shim_incident_in_runtime(cw_shim_call *call, int error)
{
    cw_shim_current current = cw_shim_driver_current();
    cw_shim_lock();
    cw_record *record = cw_shim_journal();
    const cw_record_object *object = record ? cw_shim_objects_find(record, host_address_of(call)) : NULL;
    if (object && object->refused)
        finish(record, call, error, current);
    cw_shim_unlock();
}

void cw_shim_incident_note_creation(const cw_shim_call *call)
{
    enum cw_handle_kind kind = cw_shim_made_kind(call);
    cw_shim_handles_note_creation(kind, &call->site);
    bool follows =
        latest_incident_time && call->site.time < latest_incident_time + CW_SHIM_NEIGHBOUR_NANOSECONDS;
    cw_record *record = follows ? cw_shim_journal() : NULL;
    for (size_t i = 0; record && i < CW_RECORD_INCIDENTS; i++)
        if (record->incidents[i].stage != CW_INCIDENT_FREE && suspect_kind(&record->incidents[i]) == kind)
            cw_shim_site_add_neighbour(&call->site, &record->incidents[i]);
}

static void note_progress(cw_record *record, cw_shim_call *call, uint64_t followed_key)
{
    for (cw_record_incident *at = record->incidents; at < record->incidents + CW_RECORD_INCIDENTS; at++) {
        if (at->stage != CW_INCIDENT_RETURNED)
            continue;
        if (followed_key && at->key == followed_key) {
            cw_shim_site_take(call, CW_SITE_NEWS);
            cw_shim_site_write(&call->site, &at->next_launch);
        }
        at->outlived |= 1U << call->api->role;
    }
    update_keep(record);
}

void cw_shim_incident_progress(cw_shim_call *call)
{
    unsigned role = 1U << call->api->role;
    uint64_t followed_key = call->api->role == CW_CALL_LAUNCH ? cw_shim_self.failure_key : 0;
    if (!followed_key && !(awaited_roles & role))
        return;
    cw_shim_lock();
    awaited_roles &= ~role;
    if (followed_key)
        cw_shim_self.failure_key = 0;
    cw_record *record = cw_shim_journal();
    if (record)
        note_progress(record, call, followed_key);
    cw_shim_unlock();
}
