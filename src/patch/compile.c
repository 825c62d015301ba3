// Works through a file's containers on all processors, within a bound on memory.
#include <malloc.h>

#include "format/kernels.h"
#include "os/memory.h"
#include "os/pool.h"
#include "patch/parts.h"

enum { NAMES_KEPT = 100, LARGEST_IMAGE = 1 << 30 };
// The memory that a module takes for each byte of its image: in cuwhy, and in the compiler (ptxas 13.0 on
// the modules of PyTorch 2.11).
enum { PTX_WEIGHT = 6, CUBIN_WEIGHT = 16, COMPILER_PTX_WEIGHT = 40, COMPILER_CUBIN_WEIGHT = 140 };

typedef struct {
    cw_patcher *patcher;
    cw_patch_file *file;
    const cw_file *original;
    cw_ranges link_inputs;
    bool link_has_kernels; // some result of a device link has
    uint64_t budget;       // of memory; a module that is over it is taken alone
    // The lock guards the rest, and the patcher.
    pthread_mutex_t lock;
    pthread_cond_t room;
    uint64_t weight;
    cw_draft *spool;
    bool failed;
} shop;

typedef struct {
    cw_job job;
    shop *shop;
    cw_patch_container *container;
    cw_arena scratch;
    uint64_t weight;
    bool locked;
    cw_repair_outcomes outcomes;
} task;

static bool open_module(cw_arena *arena, const cw_source *file, cw_range container, cw_ranges link_inputs,
                        const char *path, cw_repair_module *module)
{
    CW_VEC(cw_source) parts = {0};
    CW_PUSH(arena, parts, cw_source_part(file, container.offset, container.size));
    CW_EACH(input, link_inputs)
        CW_PUSH(arena, parts, cw_source_part(file, input->offset, input->size));
    return cw_repair_open(arena, parts.items, parts.count, path, module);
}

// Code that cannot be unpacked is taken to have some.
static bool has_kernels(cw_arena *arena, cw_repair_input *part)
{
    cw_read_kernels(arena, &part->source, CW_KERNELS_PRESENT, NAMES_KEPT, &part->module);
    return part->module.images.count && !cw_module_is_empty(&part->module);
}

// The GPUs take turns with the compiler, but what cuwhy makes for each stays until the module is done.
static uint64_t weight_of(cw_arena *arena, const cw_patcher *patcher, const cw_repair_module *module,
                          cw_patch_targets failing)
{
    if (!failing.count)
        return 0;
    cw_kernel_choice choice = cw_choose_kernels(arena, patcher, module->parts, failing.items[0]->gpu->sm);
    uint64_t for_cubin = COMPILER_CUBIN_WEIGHT, weight = 0;
    if (choice.unlisted)
        for_cubin = for_cubin * choice.listed.count / (choice.listed.count + choice.unlisted);
    for (size_t i = 0; i < module->count; i++) {
        uint64_t most = 0;
        CW_EACH(image, module->parts[i].module.images) {
            uint64_t factor = image->kind == CW_CUBIN ? CUBIN_WEIGHT * failing.count + for_cubin
                                                      : PTX_WEIGHT * failing.count + COMPILER_PTX_WEIGHT;
            most = CW_MAX(most, CW_MIN(image->size, (uint64_t)LARGEST_IMAGE) * factor);
        }
        weight += most;
    }
    return weight;
}

static void wait_for_room(task *work, uint64_t weight)
{
    shop *shared = work->shop;
    pthread_mutex_lock(&shared->lock);
    while (shared->weight && shared->weight + weight > shared->budget)
        pthread_cond_wait(&shared->room, &shared->lock);
    shared->weight += work->weight = weight;
    pthread_mutex_unlock(&shared->lock);
}

// All the kernels of a module that stays as it is are lost.
static void name_all_kernels(cw_arena *arena, cw_repair_module *module, cw_repair_outcome *outcome)
{
    cw_repair_input *part = module->parts;
    cw_read_kernels(arena, &part->source, CW_KERNELS_LISTED, NAMES_KEPT, &part->module);
    outcome->lost_count = CW_MAX(outcome->lost_count, part->module.kernel_count);
    if (outcome->lost.count)
        return;
    CW_EACH(name, part->module.kernels)
        CW_PUSH(arena, outcome->lost, (cw_lost_kernel){*name, outcome->refusal});
}

// With the lock held: moves what must outlast the task's own memory.
static void hand_in(task *work, const cw_repair_input *input, const cw_module_change *change)
{
    shop *shared = work->shop;
    cw_arena *arena = shared->patcher->arena;
    cw_patch_container *container = work->container;
    for (size_t i = 0; i < input->entries.count; i++) {
        uint64_t start = input->entries.items[i];
        uint64_t end = i + 1 < input->entries.count ? input->entries.items[i + 1] : input->source.size;
        if (change->kept[i])
            CW_PUSH(arena, container->kept, (cw_range){container->original.offset + start, end - start});
    }
    container->added = (cw_range){shared->spool->file.info.size, change->added.size};
    container->added_count = change->added_count;
    shared->file->pruned += change->pruned;
    if (shared->spool->open && change->added.size && !shared->failed)
        shared->failed = !cw_workshop_write(shared->patcher, shared->spool, container->added.offset,
                                            change->added.data, change->added.size);
    CW_EACH(outcome, change->outcomes) {
        cw_repair_outcome copy;
        cw_repair_outcome_parse(arena, cw_slice_of(cw_repair_outcome_line(&work->scratch, outcome)), &copy);
        CW_PUSH(arena, work->outcomes, copy);
    }
    CW_EACH(tally, change->tallies)
        CW_PUSH(arena, shared->file->tallies, *tally);
    cw_patch_advance(shared->patcher, container->original.size);
}

static void work_on(void *context)
{
    task *work = context;
    shop *shared = work->shop;
    cw_arena *arena = &work->scratch;
    cw_file handle = *shared->original; // for a cache of its own
    cw_source source = cw_file_source(&handle);
    cw_patch_file wanted = {shared->file->artifact, .failing = shared->file->failing};
    cw_repair_module module;
    bool sound = open_module(arena, &source, work->container->original,
                             work->container->linked ? shared->link_inputs : (cw_ranges){0},
                             wanted.artifact->path, &module);
    module.library = work->container->library;
    bool matters = sound && wanted.failing.count && has_kernels(arena, module.parts);
    // nvcc adds an empty link to every program. A link of PTX alone is empty too, but stands for its inputs.
    if (work->container->linked && !matters && (module.count == 1 || shared->link_has_kernels))
        wanted.failing.count = 0;
    wait_for_room(work, sound ? weight_of(arena, shared->patcher, &module, wanted.failing) : 0);
    cw_module_change change = {0};
    if (sound)
        change = cw_patch_module(arena, shared->patcher, &wanted, &module);
    if (!matters && module.count == 1)
        change.outcomes.count = 0;
    CW_EACH(outcome, change.outcomes)
        if (outcome->refusal)
            name_all_kernels(arena, &module, outcome);
    pthread_mutex_lock(&shared->lock);
    work->locked = true;
    if (sound)
        hand_in(work, module.parts, &change);
    else
        shared->file->refusal = "damaged: a container of GPU code cannot be read";
}

static void run(void *context)
{
    task *work = context;
    shop *shared = work->shop;
    bool completed = cw_guard(work_on, work);
    cw_arena_free(&work->scratch);
    if (!work->locked)
        pthread_mutex_lock(&shared->lock);
    if (!completed)
        shared->failed = !cw_fail(shared->patcher->error, "out of memory");
    shared->weight -= work->weight;
    pthread_cond_broadcast(&shared->room);
    pthread_mutex_unlock(&shared->lock);
}

static bool some_link_has_kernels(cw_arena *arena, const cw_file *original, cw_patch_containers containers)
{
    cw_file handle = *original;
    cw_source source = cw_file_source(&handle);
    cw_repair_module module;
    CW_EACH(container, containers)
        if (container->linked &&
            open_module(arena, &source, container->original, (cw_ranges){0}, NULL, &module) &&
            has_kernels(arena, module.parts))
            return true;
    return false;
}

static int smallest_first(const void *a, const void *b)
{
    uint64_t one = (*(task *const *)a)->container->original.size;
    uint64_t other = (*(task *const *)b)->container->original.size;
    return (one > other) - (one < other);
}

bool cw_patch_compile(cw_patcher *patcher, cw_patch_file *file, const cw_file *original,
                      cw_patch_containers containers, cw_ranges link_inputs, cw_draft *spool)
{
    cw_arena *arena = patcher->arena;
    shop shared = {patcher,
                   file,
                   original,
                   link_inputs,
                   some_link_has_kernels(arena, original, containers),
                   cw_usable_memory(arena) / 2,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .room = PTHREAD_COND_INITIALIZER,
                   .spool = spool};
    task *tasks = cw_alloc(arena, containers.count * sizeof *tasks);
    CW_VEC(task *) queue = {0};
    for (size_t i = 0; i < containers.count; i++) {
        tasks[i] = (task){.job.run = run, .shop = &shared, .container = &containers.items[i]};
        CW_PUSH(arena, queue, &tasks[i]);
    }
    // The pool starts with the last.
    CW_SORT(queue, smallest_first);
#ifdef M_MMAP_THRESHOLD
    // glibc would raise this as large blocks are freed, and then keep such blocks for each thread.
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
#endif
    cw_patch_advance(patcher, 0);
    cw_pool pool;
    cw_pool_open(&pool);
    CW_EACH(each, queue)
        cw_pool_add(&pool, &(*each)->job);
    cw_pool_finish(&pool);
    cw_pool_close(&pool);
    file->changed = file->pruned;
    for (size_t i = 0; i < containers.count; i++) {
        CW_EACH(outcome, tasks[i].outcomes) {
            file->changed |= !outcome->refusal;
            CW_PUSH(arena, file->outcomes, *outcome);
        }
    }
    return !shared.failed;
}
