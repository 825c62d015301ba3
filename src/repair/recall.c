#include "repair/recall.h"

#include <inttypes.h>
#include <string.h>

#include "base/sha256.h"
#include "os/file.h"
#include "os/system.h"
#include "repair/translated.h"

// Of all that this program is built from, so that no other build's entries are taken for its own.
extern const char cw_source_digest[];

static void hash_text(cw_sha256 *hash, const char *text)
{
    cw_sha256_add(hash, text, strlen(text) + 1);
}

// A compiler is known by its file. Modification times differ between nodes that share a home folder.
static void hash_compiler(cw_arena *arena, cw_sha256 *hash, const char *path)
{
    const char *real = cw_real_path(arena, path);
    cw_file_info info = {0};
    cw_stat(path, &info, NULL);
    hash_text(hash, cw_format(arena, "%s %" PRIu64, real ? real : path, info.size));
}

static void hash_selection(cw_arena *arena, cw_sha256 *hash, const cw_selection *selection)
{
    cw_strings names = selection->kernels ? cw_map_keys(arena, selection->kernels) : (cw_strings){0};
    hash_text(hash, cw_format(arena, "%d %d %d %d %zu", (int)selection->arrangement, selection->stubs,
                              selection->keeps_hollow, selection->kernels != NULL, names.count));
    CW_EACH(name, names)
        hash_text(hash, *name);
}

static cw_sha256 hash_order(cw_arena *arena, const cw_build_order *order)
{
    cw_sha256 hash = cw_sha256_start();
    hash_text(&hash, cw_format(arena, "%s %d %d %d", cw_source_digest, order->sm, order->relocatable,
                               order->driver.cuda));
    hash_selection(arena, &hash, &order->selection);
    hash_text(&hash, order->unread ? order->digest : "");
    if (order->driver.path)
        hash_compiler(arena, &hash, order->driver.path);
    if (order->chosen_ptxas)
        hash_compiler(arena, &hash, order->chosen_ptxas);
    CW_EACH(unit, order->units) {
        const cw_image *image = &unit->image;
        hash_text(&hash, cw_format(arena, "%d %d %d %d %zu %s", (int)image->kind, image->sm, image->suffix,
                                   image->ptx, unit->stored.size, unit->options));
        if (!order->unread)
            cw_sha256_add(&hash, unit->stored.data, unit->stored.size);
    }
    return hash;
}

// An entry is the outcome's line, the names of the stubs, a newline and the cubin.
static bool recall(cw_arena *arena, const cw_cache *cache, const char *key, cw_built *built)
{
    cw_slice entry = cw_cache_get(arena, cache, key), line;
    if (!entry.data || !cw_next_piece(&entry, '\n', &line) ||
        !cw_repair_outcome_parse(arena, line, &built->outcome) || !cw_next_piece(&entry, '\n', &built->stubs))
        return false;
    built->cubin = entry;
    built->outcome.cached = true;
    return true;
}

static void remember(cw_arena *arena, const cw_cache *cache, const char *key, const cw_built *built)
{
    cw_text entry = {.arena = arena};
    cw_text_add(&entry, cw_repair_outcome_line(arena, &built->outcome));
    cw_text_add_bytes(&entry, built->stubs.data, built->stubs.size);
    cw_text_add(&entry, "\n");
    cw_text_add_bytes(&entry, built->cubin.data, built->cubin.size);
    cw_cache_put(arena, cache, key, (cw_slice){entry.data, entry.size});
}

static cw_built build_now(cw_arena *arena, cw_build_order *order)
{
    cw_packed_unit *first = order->units.items;
    cw_image image = first->image;
    if (order->unread && !cw_repair_input_fetch(arena, order->unread, &image, first))
        return (cw_built){.outcome.refusal = CW_UNREADABLE};
    bool is_cubin = !order->relocatable && image.kind == CW_CUBIN;
    return (is_cubin ? cw_repair_translate : cw_repair_build)(arena, order);
}

// What failed at the first try is kept under a second key, so that a new toolkit gets its chance.
static cw_built build_once(cw_arena *arena, cw_build_order *order, const cw_repair_setting *setting,
                           const char **key)
{
    const cw_cache *cache = &setting->cache;
    cw_sha256 hash = hash_order(arena, order), with_toolkit = hash;
    *key = cw_sha256_finish(arena, &hash);
    cw_built built = {0};
    if (recall(arena, cache, *key, &built))
        return built;
    order->toolkit_paths = cw_find_toolkit_compilers(arena, setting->objects, order->driver.cuda);
    hash_text(&with_toolkit, "toolkit");
    CW_EACH(path, order->toolkit_paths)
        hash_compiler(arena, &with_toolkit, *path);
    const char *second_key = cw_sha256_finish(arena, &with_toolkit);
    if (recall(arena, cache, second_key, &built))
        return built;

    if (setting->compiling)
        setting->compiling(setting->context, order->sm);
    int lock = cw_cache_lock(arena, cache, *key);
    if (!recall(arena, cache, *key, &built) && !recall(arena, cache, second_key, &built)) {
        double start = cw_now();
        built = build_now(arena, order);
        if (built.is_final)
            remember(arena, cache, built.at_first_try ? *key : second_key, &built);
        built.outcome.milliseconds = (int)((cw_now() - start) * 1000);
    }
    cw_cache_unlock(lock);
    return built;
}

cw_built cw_recall_or_build(cw_arena *arena, cw_build_order *order, const cw_repair_setting *setting)
{
    const char *key = NULL;
    cw_built built = build_once(arena, order, setting, &key);
    built.outcome.key = key;
    return built;
}
