#include "fix/capability.h"

#include "data/libraries.h"
#include "repair/plan.h"
#include "scan/scan.h"
#include "translate/translate.h"

static bool is_nvidias(const char *path)
{
    return cw_is_cuda_library_file(path) || cw_comes_with_driver(cw_basename(path));
}

// The one with the most modules; NULL if none has any.
static const cw_artifact *chief_of(cw_arena *arena, cw_strings paths)
{
    cw_case facts = {.arena = arena};
    cw_scan(&facts, paths, &(cw_scan_options){.mapped = true});
    const cw_artifact *chief = NULL;
    CW_EACH(each, facts.artifacts)
        if ((*each)->modules.count > (chief ? chief->modules.count : 0))
            chief = *each;
    return chief;
}

static int translated_from(const cw_module *module, int sm, const cw_driver *driver)
{
    const cw_image *source = cw_translation_source(module, sm);
    return source && cw_repair_is_needed(module, sm, driver) && !cw_repair_source(module, sm) ? source->sm
                                                                                              : 0;
}

// What most of its modules have in common, since a few may be built for other GPUs than the rest.
static int commonest_source(const cw_artifact *file, int sm, const cw_driver *driver)
{
    size_t votes[256] = {0};
    int best = 0;
    CW_EACH(module, file->modules) {
        int source = translated_from(module, sm, driver);
        if (module->place != CW_RELOCATABLE && source < (int)CW_COUNT(votes) && ++votes[source] > votes[best])
            best = source;
    }
    return best;
}

// A file without GPU code, such as a framework's Python bindings, decides for its process's chief one.
int cw_capability_as_built(cw_arena *arena, const char *asker, cw_strings objects, int sm,
                           const cw_driver *driver)
{
    if (is_nvidias(asker))
        return 0;
    cw_strings others = {0};
    CW_EACH(path, objects)
        if (!is_nvidias(*path))
            CW_PUSH(arena, others, *path);
    const cw_artifact *file = chief_of(arena, (cw_strings){&asker, 1, 1});
    if (!file && others.count)
        file = chief_of(arena, others);
    return file ? commonest_source(file, sm, driver) : 0;
}
