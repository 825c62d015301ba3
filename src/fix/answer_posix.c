#include "fix/answer.h"

#include "data/errors.h"
#include "data/libraries.h"
#include "fix/capability.h"
#include "os/system.h"

static cw_repair_gpu gpu_of(const cw_record_device *device)
{
    return (cw_repair_gpu){device->major * 10 + device->minor, device->name, device->uuid};
}

static bool open_module(const cw_repair_desk *desk, cw_repair_module *module)
{
    const cw_channel *channel = desk->channel;
    bool opened =
        cw_repair_open(desk->arena, channel->parts.items, channel->parts.count, channel->owner, module);
    // NVIDIA's libraries unpack or make some of their code at run time. The runtime only loads for others.
    const char *caller = channel->caller ? cw_basename(channel->caller) : "";
    cw_library_info library;
    if (cw_cuda_library(caller, &library) && !cw_equal(library.stem, "cudart"))
        module->library = caller;
    return opened && channel->request.device_count;
}

// One device for each compute capability, those in use first.
static cw_repair_gpus kinds_of_device(const cw_repair_desk *desk, bool only_in_use)
{
    const cw_repair_request *request = &desk->channel->request;
    cw_repair_gpus kinds = {0};
    for (uint32_t pass = 0; pass < (only_in_use ? 1U : 2U); pass++) {
        for (uint32_t i = 0; i < request->device_count; i++) {
            cw_repair_gpu gpu = gpu_of(&request->devices[i]);
            bool wanted = pass || request->devices_in_use >> i & 1;
            CW_EACH(known, kinds)
                wanted &= known->sm != gpu.sm;
            if (wanted)
                CW_PUSH(desk->arena, kinds, gpu);
        }
    }
    return kinds;
}

typedef struct {
    cw_repair_desk *desk;
    cw_repair_setting setting;
} task;

static void before_compiling(const void *context, int sm)
{
    const task *job = context;
    cw_repair_desk *desk = job->desk;
    if (!desk->has_compiled && !desk->channel->kernel)
        cw_compile_ahead(desk->arena, desk->channel, desk->board, kinds_of_device(desk, false), job->setting);
    desk->has_compiled = true;
    cw_watch_compilation(desk->arena, desk->channel, desk->board, sm);
}

static const cw_repair_setting *setting_for(cw_repair_desk *desk)
{
    const cw_channel *channel = desk->channel;
    task *job = CW_NEW(desk->arena, task);
    *job = (task){desk,
                  {.driver.cuda = channel->request.driver_version,
                   .libcuda = channel->driver,
                   .objects = channel->objects,
                   .cache = desk->cache,
                   .keeps_hollow = channel->request.as_built,
                   .digest = cw_channel_digest,
                   .compiling = before_compiling,
                   .context = job}};
    return &job->setting;
}

static void deliver(const cw_repair_desk *desk, cw_repaired repaired)
{
    int built_for = 0;
    CW_EACH(outcome, repaired.outcomes)
        built_for = outcome->translated ? outcome->source.sm : built_for;
    int result = repaired.replacement.size
                     ? cw_channel_replace(desk->channel, repaired.replacement, repaired.stubs, built_for)
                     : 0;
    // A kernel is not to blame if it is first used in a context that is broken or full.
    if (result < 0 ||
        (desk->channel->kernel && result && !cw_is_image_error(result) && result != CW_CU_NOT_FOUND))
        return;
    CW_EACH(outcome, repaired.outcomes) {
        if (result && !outcome->refusal)
            outcome->refusal = cw_format(desk->arena, "the driver refuses the result with %s",
                                         cw_cuda_error_text(desk->arena, result));
        desk->tell(desk->arena, outcome);
    }
    // NVIDIA's libraries have hundreds of modules that are not to be translated.
    bool is_nvidias = repaired.outcomes.count && repaired.outcomes.items[0].by_nvidia &&
                      cw_is_cuda_library_file(desk->channel->owner);
    enum cw_repair_verb how = is_nvidias ? CW_ORDER_LEAVE_KIN : CW_ORDER_LEAVE;
    if (!repaired.replacement.size)
        cw_channel_leave(desk->channel, desk->channel->kernel ? CW_ORDER_LEAVE_ALIKE : how);
}

void cw_answer_load(cw_repair_desk *desk)
{
    const cw_channel *channel = desk->channel;
    const cw_repair_setting *setting = setting_for(desk);
    cw_repair_module module;
    bool readable = open_module(desk, &module), worth_trying = false;
    cw_repair_gpus in_use = kinds_of_device(desk, true);
    // A module with nothing to start from is not told: `run` explains the one that matters.
    CW_EACH(gpu, in_use)
        worth_trying |= readable && cw_repair_is_worth_trying(&module, gpu->sm, &setting->driver);
    if (!worth_trying) {
        cw_channel_leave(channel, readable ? CW_ORDER_LEAVE_ALIKE : CW_ORDER_LEAVE);
        return;
    }
    double start = cw_now();
    cw_repaired repaired = cw_repair(desk->arena, &module, kinds_of_device(desk, false), setting);
    // What this run has put in the cache counts as compiled, in the time that the program waited.
    if (repaired.outcomes.count && cw_was_compiled_ahead(channel, desk->board)) {
        repaired.outcomes.items[0].cached = false;
        repaired.outcomes.items[0].milliseconds = (int)((cw_now() - start) * 1000);
    }
    deliver(desk, repaired);
}

void cw_answer_kernel(cw_repair_desk *desk)
{
    const cw_channel *channel = desk->channel;
    cw_repair_module module;
    if (!open_module(desk, &module) || !channel->kernel)
        return;
    cw_built built = cw_repair_kernel(desk->arena, &module, channel->kernel,
                                      kinds_of_device(desk, true).items, setting_for(desk));
    if (built.outcome.hollow && !channel->request.launches)
        cw_channel_leave(channel, CW_ORDER_LEAVE_HOLLOW);
    else
        deliver(desk, (cw_repaired){built.cubin, .outcomes = {&built.outcome, 1, 1}});
}

void cw_answer_link(const cw_repair_desk *desk)
{
    const cw_repair_request *request = &desk->channel->request;
    cw_repair_gpu gpu = gpu_of(request->devices);
    cw_driver driver = {.cuda = request->driver_version};
    cw_repair_module module;
    if (open_module(desk, &module))
        deliver(desk, cw_repair_version(desk->arena, &module, &gpu, &driver));
    else
        cw_channel_leave(desk->channel, CW_ORDER_LEAVE);
}

void cw_answer_capability(const cw_repair_desk *desk)
{
    const cw_channel *channel = desk->channel;
    cw_repair_gpu gpu = gpu_of(channel->request.devices);
    cw_driver driver = {.cuda = channel->request.driver_version};
    int sm = channel->owner
                 ? cw_capability_as_built(desk->arena, channel->owner, channel->objects, gpu.sm, &driver)
                 : 0;
    if (sm)
        desk->tell(desk->arena,
                   &(cw_repair_outcome){
                       .file = channel->owner, .gpu_name = gpu.name, .sm = gpu.sm, .reported_sm = sm});
    cw_channel_report(channel, sm);
}
