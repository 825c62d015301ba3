// What `inspect` shows, as text and as JSON.
#include <string.h>

#include "base/demangle.h"
#include "base/json.h"
#include "report/json.h"
#include "report/terminal.h"

enum { SETS_SHOWN = 8, MOST_SETS = 1024 };

// Modules of one section with the same targets.
typedef struct {
    const cw_module *first;
    uint64_t targets;
    size_t count, empty;
} target_set;
typedef CW_VEC(target_set) target_sets;

static int compare_sets(const void *a, const void *b)
{
    const target_set *left = a, *right = b;
    if (left->count - left->empty != right->count - right->empty)
        return left->count - left->empty > right->count - right->empty ? -1 : 1;
    return left->first < right->first ? -1 : 1;
}

static target_sets find_sets(cw_arena *arena, const cw_artifact *artifact)
{
    target_sets sets = {0};
    CW_EACH(module, artifact->modules) {
        uint64_t targets = cw_targets_hash(module);
        size_t at = 0;
        while (
            at < sets.count && at < MOST_SETS &&
            (sets.items[at].targets != targets || !cw_equal(sets.items[at].first->section, module->section)))
            at++;
        if (at == sets.count)
            CW_PUSH(arena, sets, (target_set){.first = module, .targets = targets});
        sets.items[at].count++;
        sets.items[at].empty += cw_module_is_empty(module);
    }
    CW_SORT(sets, compare_sets);
    return sets;
}

static int newest_ptx(const cw_artifact *artifact)
{
    int newest = CW_UNKNOWN;
    CW_EACH(module, artifact->modules)
        CW_EACH(image, module->images)
            newest = CW_MAX(newest, image->ptx);
    return newest;
}

static const char *runtime_text(cw_arena *arena, const cw_artifact *artifact)
{
    if (artifact->runtime == CW_UNKNOWN)
        return NULL;
    return artifact->runtime_is_major ? cw_format(arena, "%d", CW_MAJOR(artifact->runtime))
                                      : cw_version_text(arena, artifact->runtime);
}

typedef struct {
    cw_image target;
    uint64_t bytes; // as stored
} target_size;
typedef CW_VEC(target_size) target_sizes;

static target_sizes find_sizes(cw_arena *arena, const cw_artifact *artifact)
{
    target_sizes sizes = {0};
    cw_images targets = cw_artifact_targets(arena, artifact);
    CW_EACH(target, targets) {
        uint64_t bytes = 0;
        CW_EACH(module, artifact->modules)
            CW_EACH(image, module->images)
                if (image->kind == target->kind && image->sm == target->sm && image->suffix == target->suffix)
                    bytes += image->stored_size;
        CW_PUSH(arena, sizes, (target_size){*target, bytes});
    }
    return sizes;
}

static const char *sizes_text(cw_arena *arena, const cw_artifact *artifact)
{
    cw_text text = {.arena = arena};
    target_sizes sizes = find_sizes(arena, artifact);
    CW_EACH(size, sizes)
        cw_text_add_item(
            &text, ", ",
            cw_format(arena, "%s %s", cw_image_name(arena, &size->target), cw_size_text(arena, size->bytes)));
    return text.data;
}

static const char *patch_text(cw_arena *arena, const cw_patch_record *record)
{
    cw_text text = {.arena = arena};
    cw_text_addf(&text, "for sm_%d by cuwhy %s: %d module%s repaired", record->sm, record->version,
                 record->modules, cw_plural((size_t)record->modules));
    if (record->translated)
        cw_text_addf(&text, ", %d translated", record->translated);
    if (record->modules)
        cw_text_addf(&text, ", compiled by %s",
                     record->compilers ? record->compilers : "the driver as it loads");
    if (record->left_out)
        cw_text_addf(&text, "; %d kernel%s left out", record->left_out, cw_plural((size_t)record->left_out));
    if (record->unlisted)
        cw_text_addf(&text, ", %d by --kernels", record->unlisted);
    cw_text_addf(&text, "%s; from SHA-256 %.12s", record->pruned ? "; pruned" : "", record->original);
    return text.data;
}

static void put_field(cw_terminal *out, const char *label, const char *text)
{
    if (!text)
        return;
    cw_put(out, CW_NO_STYLE, "  ");
    cw_put(out, CW_CYAN, "%-9s", label);
    cw_put(out, CW_NO_STYLE, "%s", text);
    cw_newline(out);
}

static void put_sets(cw_terminal *out, const cw_artifact *artifact)
{
    cw_arena *arena = out->text.arena;
    target_sets sets = find_sets(arena, artifact);
    for (size_t i = 0; i < sets.count && i < SETS_SHOWN; i++) {
        const target_set *set = &sets.items[i];
        const char *section = set->first->section;
        put_field(out, i ? "" : "modules",
                  cw_format(arena, "%zu%s%s%s: %s", set->count, section ? " in " : "", section ? section : "",
                            set->empty == set->count ? ", without kernels" : "",
                            cw_module_targets_text(arena, set->first)));
    }
    if (sets.count > SETS_SHOWN)
        put_field(out, "",
                  cw_format(arena, "and %zu more sets of targets; --json lists every module",
                            sets.count - SETS_SHOWN));
}

static void put_kernels(cw_terminal *out, const cw_artifact *artifact)
{
    cw_arena *arena = out->text.arena;
    CW_EACH(module, artifact->modules) {
        const char *name = module->member ? module->member : module->source;
        if (module->kernels.count)
            put_field(out, "kernels",
                      cw_format(arena, "%s%s%s", name ? name : "", name ? ": " : "",
                                cw_module_targets_text(arena, module)));
        CW_EACH(kernel, module->kernels) {
            cw_put(out, CW_NO_STYLE, "    %s", cw_demangle(arena, *kernel));
            cw_newline(out);
        }
    }
}

static void put_artifact(cw_terminal *out, const cw_artifact *artifact, bool kernels)
{
    cw_arena *arena = out->text.arena;
    int toolkit = cw_artifact_toolkit(artifact), ptx = newest_ptx(artifact);
    cw_put(out, CW_BOLD, "%s", artifact->path);
    cw_put(out, CW_NO_STYLE, ": %s%s%s%s", artifact->windows ? "Windows " : "",
           artifact->processor ? artifact->processor : "", artifact->processor ? " " : "",
           cw_artifact_kind_name(artifact->kind));
    cw_newline(out);
    put_field(out, "package", artifact->package ? cw_package_label(arena, artifact->package) : NULL);
    put_field(out, "targets", cw_targets_text(arena, cw_artifact_targets(arena, artifact)));
    put_field(out, "size", sizes_text(arena, artifact));
    put_field(out, "PTX", ptx ? cw_format(arena, "version %s", cw_version_text(arena, ptx)) : NULL);
    put_field(out, "toolkit", toolkit ? cw_format(arena, "CUDA %s", cw_version_text(arena, toolkit)) : NULL);
    put_field(out, "runtime",
              artifact->runtime ? cw_format(arena, "CUDA %s", runtime_text(arena, artifact)) : NULL);
    put_sets(out, artifact);
    CW_EACH(record, artifact->patches)
        put_field(out, record == artifact->patches.items ? "patched" : "", patch_text(arena, record));
    if (kernels)
        put_kernels(out, artifact);
}

static bool is_worth_showing(const cw_artifact *artifact)
{
    return artifact->modules.count || artifact->requested;
}

void cw_put_contents(cw_terminal *out, const cw_case *facts, bool kernels)
{
    size_t shown = 0;
    CW_EACH(artifact, facts->artifacts) {
        if (!is_worth_showing(*artifact))
            continue;
        if (shown++)
            cw_newline(out);
        put_artifact(out, *artifact, kernels);
    }
    if (!shown && facts->files_seen) {
        cw_put(out, CW_NO_STYLE, "no GPU code in %zu file%s", facts->files_seen,
               cw_plural(facts->files_seen));
        cw_newline(out);
    }
    cw_put_unread(out, facts);
}

static void add_module(cw_arena *arena, json_t *json, const cw_module *module, bool kernels)
{
    static const char *const kinds[] = {"cubin", "ptx", "lto", "unknown"};
    static const char *const codecs[] = {NULL, "lz4", "zstd", "zlib", "unknown"};
    cw_json_set_string(json, "section", module->section);
    cw_json_set_string(json, "member", module->member);
    cw_json_set_string(json, "source", module->source);
    json_t *images = cw_json_add_array(json, "images");
    CW_EACH(image, module->images) {
        json_t *item = cw_json_append_object(images);
        cw_json_set_string(item, "kind", kinds[image->kind]);
        cw_json_set_string(item, "target", cw_image_name(arena, image));
        cw_json_set_version(item, "ptx_version", image->ptx);
        cw_json_set_string(item, "compression", codecs[image->codec]);
    }
    if (module->known == CW_KERNELS_LISTED)
        cw_json_set_number(json, "kernel_count", (int64_t)module->kernel_count);
    json_t *names = kernels ? cw_json_add_array(json, "kernels") : NULL;
    CW_EACH(kernel, module->kernels)
        if (names)
            json_array_append_new(names, cw_json_string(cw_demangle(arena, *kernel)));
}

static void add_artifact(json_t *json, const cw_artifact *artifact, bool kernels)
{
    cw_arena scratch = {0};
    cw_json_set_string(json, "file", artifact->path);
    cw_json_set_string(json, "kind", cw_artifact_kind_name(artifact->kind));
    cw_json_set_string(json, "processor", artifact->processor);
    cw_json_set_flag(json, "windows", artifact->windows);
    cw_json_add_package(json, artifact->package);
    cw_images targets = cw_artifact_targets(&scratch, artifact);
    json_t *names = cw_json_add_array(json, "targets");
    CW_EACH(target, targets)
        json_array_append_new(names, cw_json_string(cw_image_name(&scratch, target)));
    target_sizes sizes = find_sizes(&scratch, artifact);
    json_t *bytes = cw_json_add_object(json, "bytes");
    CW_EACH(size, sizes)
        cw_json_set_number(bytes, cw_image_name(&scratch, &size->target), (int64_t)size->bytes);
    json_t *patches = artifact->patches.count ? cw_json_add_array(json, "patches") : NULL;
    CW_EACH(record, artifact->patches)
        json_array_append_new(patches, cw_patch_record_json(record));
    cw_json_set_version(json, "ptx_version", newest_ptx(artifact));
    cw_json_set_version(json, "toolkit", cw_artifact_toolkit(artifact));
    cw_json_set_string(json, "runtime", runtime_text(&scratch, artifact));
    json_t *modules = cw_json_add_array(json, "modules");
    CW_EACH(module, artifact->modules)
        add_module(&scratch, cw_json_append_object(modules), module, kernels);
    cw_arena_free(&scratch);
}

void cw_json_add_contents(json_t *document, const cw_case *facts, bool kernels)
{
    json_t *files = cw_json_add_array(document, "files");
    CW_EACH(artifact, facts->artifacts)
        if (is_worth_showing(*artifact))
            add_artifact(cw_json_append_object(files), *artifact, kernels);
}
