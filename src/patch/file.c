// From an ELF or PE file to its copy.
#include <stdlib.h>
#include <string.h>

#include "base/sha256.h"
#include "data/libraries.h"
#include "format/kernels.h"
#include "format/sweep.h"
#include "format/write/container.h"
#include "patch/parts.h"

enum { CHUNK = 1 << 20, NAMES_RECORDED = 20, LONGEST_NAME = 1024 };

typedef struct {
    cw_patcher *patcher;
    cw_patch_file *file;
    cw_arena scratch;
    cw_source source;
    cw_host_edit edit;
    cw_patch_containers containers; // in the file's order
    cw_modules modules;             // in those
    cw_ranges link_inputs;
    cw_patch_records records; // of earlier patches
    cw_draft spool;
    uint8_t *chunk;
} job;

static int compare_containers(const void *a, const void *b)
{
    uint64_t one = ((const cw_patch_container *)a)->original.offset;
    uint64_t other = ((const cw_patch_container *)b)->original.offset;
    return (one > other) - (one < other);
}

static cw_patch_container *container_at(const job *work, uint64_t offset)
{
    return work->containers.items
               ? bsearch(&(cw_patch_container){.original.offset = offset}, work->containers.items,
                         work->containers.count, sizeof(cw_patch_container), compare_containers)
               : NULL;
}

// Its size is 0 if there is none.
static cw_range range_of_container(const job *work, uint64_t offset)
{
    cw_fatbin fatbin;
    return (cw_range){offset, cw_fatbin_open(&fatbin, &work->source, offset) ? fatbin.end - offset : 0};
}

static bool list_registered(job *work, cw_error *refusal)
{
    const cw_section *code = &work->edit.code;
    cw_patch_containers all = {0};
    CW_EACH(wrapper, work->edit.wrappers)
        CW_PUSH(&work->scratch, all,
                (cw_patch_container){range_of_container(work, code->offset + wrapper->container),
                                     .linked = wrapper->linked});
    CW_SORT(all, compare_containers);
    uint64_t end = 0;
    CW_EACH(container, all) {
        if (container != all.items && container->original.offset == container[-1].original.offset)
            continue;
        bool overlaps = container->original.offset < end;
        end = container->original.offset + container->original.size;
        if (overlaps || !container->original.size || container->original.size % 8 ||
            end > code->offset + code->size)
            return cw_fail(refusal, "damaged: it registers GPU code where there is none");
        CW_PUSH(&work->scratch, work->containers, *container);
    }
    return true;
}

// nvcc adds an empty device link to a program. An optimising host compiler drops its wrapper, and so does the
// copy its container.
static bool is_dead(job *work, cw_module *module)
{
    return cw_read_kernels(&work->scratch, &work->source, CW_KERNELS_PRESENT, 0, module) &&
           cw_module_is_empty(module);
}

// Only the wrappers' pointers can be redirected, so nothing else may depend on where a container lies.
static bool survey(job *work, cw_error *refusal)
{
    if (!cw_host_edit_open(&work->scratch, &work->source, &work->edit, refusal) ||
        !list_registered(work, refusal))
        return false;
    CW_EACH(section, work->edit.host.sections) {
        cw_modules modules = {0};
        cw_sweep sweep = {.arena = &work->scratch, .file = &work->source, .modules = &modules};
        if (section->role < CW_SECTION_DATA)
            cw_sweep_containers(&sweep, section->offset, section->size);
        if (sweep.damage)
            return cw_fail(refusal, "%s", sweep.damage);
        CW_EACH(module, modules) {
            if (section->role == CW_SECTION_RELFATBIN)
                CW_PUSH(&work->scratch, work->link_inputs, range_of_container(work, module->offset));
            else if (container_at(work, module->offset))
                CW_PUSH(&work->scratch, work->modules, *module);
            else if (!is_dead(work, module))
                return cw_fail(refusal, "it finds some of its GPU code in a way that cuwhy cannot redirect");
        }
        CW_EACH(record, sweep.patches)
            CW_PUSH(&work->scratch, work->records, *record);
    }
    return true;
}

static bool mentions(job *work, const char *text)
{
    size_t length = strlen(text), got;
    CW_EACH(section, work->edit.host.sections) {
        cw_source data = cw_source_part(&work->source, section->offset, section->size);
        for (uint64_t at = 0;
             section->role == CW_SECTION_DATA && (got = cw_read_some(&data, at, work->chunk, CHUNK));
             at += CHUNK - length)
            if (cw_find(work->chunk, got, text, length))
                return true;
    }
    return false;
}

// Frameworks load cuBLAS and cuDNN by their bare names, in the release that goes with their own CUDA version.
static bool may_load(job *work, const cw_old_library *library, int sm)
{
    cw_library_info linked;
    CW_EACH(name, work->edit.host.links.needed)
        if (cw_cuda_library(*name, &linked) && cw_equal(linked.stem, library->stem))
            return cw_old_library_named(&work->scratch, *name, sm, &(cw_old_library){0});
    return mentions(work,
                    cw_format(&work->scratch, work->edit.host.windows ? "%s64_" : "lib%s.so", library->stem));
}

static void find_mentions(job *work)
{
    cw_patch_file *file = work->file;
    int sm = file->failing.items[0]->gpu->sm;
    cw_old_libraries peers =
        cw_old_libraries_of_toolkit(work->patcher->arena, cw_artifact_toolkit(file->artifact), sm);
    CW_EACH(library, peers)
        if (may_load(work, library, sm))
            CW_PUSH(work->patcher->arena, file->mentions, *library);
}

static cw_patch_record record_for(job *work, int sm, const char *original)
{
    cw_arena *arena = &work->scratch;
    cw_patch_record record = {CUWHY_VERSION, original, sm, .pruned = work->file->pruned};
    cw_strings compilers = {0};
    CW_EACH(outcome, work->file->outcomes) {
        if (outcome->sm != sm)
            continue;
        record.modules += !outcome->refusal;
        record.translated += !outcome->refusal && outcome->translated;
        record.left_out += (int)outcome->lost_count;
        if (outcome->compiler && !outcome->refusal)
            cw_strings_add_once(arena, &compilers, outcome->compiler);
        CW_EACH(kernel, outcome->lost)
            if (record.kernels.count < NAMES_RECORDED)
                CW_PUSH(arena, record.kernels, cw_format(arena, "%.*s", LONGEST_NAME, kernel->name));
    }
    cw_list_tally tally = {0};
    cw_count_listed(work->file, sm, &tally);
    record.unlisted = (int)tally.unlisted;
    record.left_out += record.unlisted;
    record.compilers = compilers.count ? cw_join(arena, compilers, ", ") : NULL;
    return record;
}

// The entry of a container that nothing registers. To other tools it is PTX without kernels.
static cw_text record_entry(job *work)
{
    cw_arena *arena = &work->scratch;
    cw_sha256 hash = cw_sha256_start();
    size_t got;
    for (uint64_t at = 0;
         !work->patcher->order->dry_run && (got = cw_read_some(&work->source, at, work->chunk, CHUNK));
         at += got)
        cw_sha256_add(&hash, work->chunk, got);
    const char *original = cw_sha256_finish(arena, &hash);
    cw_patch_targets targets = work->file->pruned ? work->patcher->targets : work->file->failing;
    cw_image image = {CW_PTX, targets.items[0]->gpu->sm, .ptx = CW_VERSION(6, 0)};
    cw_text text = {.arena = arena}, entry = {.arena = arena};
    cw_text_addf(&text, ".version 6.0\n.target sm_%d\n", image.sm);
    CW_EACH(earlier, work->records)
        cw_text_addf(&text, "%s\n", earlier->line);
    CW_EACH(target, targets) {
        cw_patch_record record = record_for(work, (*target)->gpu->sm, original);
        cw_text_addf(&text, "%s\n", cw_patch_record_line(arena, &record));
    }
    cw_container_add_entry(&entry, &(cw_new_entry){image,
                                                   {text.data, text.size},
                                                   .name = CW_PATCH_RECORD_NAME,
                                                   .windows = work->edit.host.windows});
    return entry;
}

static uint64_t entries_size(const cw_patch_container *container)
{
    uint64_t size = container->added.size;
    CW_EACH(range, container->kept)
        size += range->size;
    return size;
}

// Each of these three writes at `*at`, and moves that on.
static bool put(job *work, uint64_t *at, const void *bytes, size_t size)
{
    *at += size;
    return !size || cw_workshop_write(work->patcher, &work->file->copy, *at - size, bytes, size);
}

static bool put_range(job *work, uint64_t *at, const cw_source *from, cw_range range)
{
    for (uint64_t done = 0; done < range.size; done += CHUNK) {
        size_t size = (size_t)CW_MIN(range.size - done, (uint64_t)CHUNK);
        if (!cw_read(from, range.offset + done, work->chunk, size))
            return cw_fail(work->patcher->error, "%s cannot be read to its end", work->file->artifact->path);
        if (!put(work, at, work->chunk, size))
            return false;
    }
    return true;
}

static bool put_header(job *work, uint64_t *at, uint64_t size)
{
    uint8_t header[CW_FATBIN_HEADER_SIZE];
    cw_container_put_header(header, size);
    return put(work, at, header, sizeof header);
}

// What is not written of the old section becomes a hole, which takes no room on most disks.
static bool write_copy(job *work, cw_text record)
{
    const cw_host_edit *edit = &work->edit;
    cw_source spool = cw_file_source(&work->spool.file);
    uint64_t at = edit->code.offset + edit->code.size - 1;
    bool written = cw_workshop_open(work->patcher, &work->file->copy) &&
                   put_range(work, &(uint64_t){0}, &work->source, (cw_range){0, edit->code.offset}) &&
                   put(work, &at, "", 1) &&
                   put_range(work, &at, &work->source, (cw_range){at, edit->kept_size - at});
    at = edit->new_offset;
    CW_EACH(container, work->containers) {
        written = written && put_header(work, &at, entries_size(container));
        CW_EACH(range, container->kept)
            written = written && put_range(work, &at, &work->source, *range);
        written = written && put_range(work, &at, &spool, container->added);
    }
    written = written && put_header(work, &at, record.size) && put(work, &at, record.data, record.size);
    CW_EACH(each, edit->edits)
        written = written && put(work, &(uint64_t){each->offset}, each->bytes, each->size);
    return written;
}

static bool reads_as_planned(const job *copy, const cw_patch_container *found,
                             const cw_patch_container *planned)
{
    cw_arena scratch = {0};
    cw_repair_input input;
    bool same =
        found->original.offset == copy->edit.code.offset + planned->new_offset &&
        cw_repair_input_open(
            &scratch, cw_source_part(&copy->source, found->original.offset, found->original.size), &input) &&
        input.entries.count == planned->kept.count + planned->added_count;
    for (size_t i = planned->kept.count; same && i < input.entries.count; i++)
        same = cw_read_image_kernels(&scratch, &input.source, &input.module.images.items[i],
                                     CW_KERNELS_PRESENT, 0, &(cw_module){0});
    cw_arena_free(&scratch);
    return same;
}

// Follows each pointer of the copy as the loader would.
static bool read_back(job *work)
{
    job copy = {.source = cw_file_source(&work->file->copy.file)};
    cw_error cause = {"its code is not where it should be"};
    bool same = survey(&copy, &cause) && copy.records.count > work->records.count &&
                copy.edit.wrappers.count == work->edit.wrappers.count &&
                copy.containers.count == work->containers.count &&
                copy.link_inputs.count == work->link_inputs.count;
    for (size_t i = 0; same && i < copy.edit.wrappers.count; i++)
        same =
            copy.edit.wrappers.items[i].container ==
            container_at(work, work->edit.code.offset + work->edit.wrappers.items[i].container)->new_offset;
    for (size_t i = 0; same && i < copy.containers.count; i++)
        same = reads_as_planned(&copy, &copy.containers.items[i], &work->containers.items[i]);
    cw_arena_free(&copy.scratch);
    return same || cw_fail(work->patcher->error, "the copy of %s does not read back right: %s",
                           work->file->artifact->path, cause.message);
}

static bool refuse(job *work, const char *reason)
{
    *work->file = (cw_patch_file){work->file->artifact, work->file->name, work->file->failing,
                                  .refusal = cw_strdup(work->patcher->arena, reason)};
    return true;
}

static bool make_copy(job *work, const cw_file *original)
{
    cw_patch_file *file = work->file;
    bool dry_run = work->patcher->order->dry_run;
    cw_error refusal;
    if (!survey(work, &refusal))
        return refuse(work, refusal.message);
    const char **libraries =
        file->failing.count ? cw_find_vendor_modules(&work->scratch, &work->source, work->modules) : NULL;
    for (size_t i = 0; libraries && i < work->modules.count; i++)
        container_at(work, work->modules.items[i].offset)->library = libraries[i];
    if ((!dry_run && !cw_workshop_open(work->patcher, &work->spool)) ||
        !cw_patch_compile(work->patcher, file, original, work->containers, work->link_inputs, &work->spool))
        return false;
    if (file->refusal)
        return refuse(work, file->refusal);
    if (!file->changed)
        return true;
    uint64_t size = 0;
    CW_EACH(container, work->containers) {
        container->new_offset = size;
        size += CW_FATBIN_HEADER_SIZE + entries_size(container);
    }
    cw_text record = record_entry(work);
    if (!cw_host_edit_resize(&work->edit, size + CW_FATBIN_HEADER_SIZE + record.size, &refusal))
        return refuse(work, refusal.message);
    CW_EACH(wrapper, work->edit.wrappers)
        cw_host_edit_point(&work->edit, wrapper,
                           container_at(work, work->edit.code.offset + wrapper->container)->new_offset);
    file->signature_lost = work->edit.is_signed;
    if (file->failing.count)
        find_mentions(work);
    return dry_run || (write_copy(work, record) && read_back(work));
}

bool cw_patch_binary(cw_patcher *patcher, cw_patch_file *file, cw_file *original)
{
    job work = {patcher, file, .source = cw_file_source(original)};
    work.chunk = cw_alloc(&work.scratch, CHUNK);
    bool done = make_copy(&work, original);
    cw_draft_close(&work.spool);
    cw_arena_free(&work.scratch);
    return done;
}
