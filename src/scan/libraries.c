#include "scan/libraries.h"

#include <string.h>

#include "base/map.h"
#include "data/libraries.h"
#include "format/elf.h"
#include "os/file.h"
#include "os/system.h"
#include "scan/loader.h"

enum { MOST_LOADED = 2048 };

// A CUDA library that the walk met, with its copies. The first is the one that is picked.
typedef struct {
    const char *name;
    CW_VEC(const cw_loaded *) needers;
    cw_candidates copies;
    cw_strings tried;
} cuda_library;

typedef struct {
    cw_case *facts;
    const cw_artifact *root;
    const cw_installed_libraries *installed;
    cw_loader loader; // its arena lasts for the walk
    CW_VEC(const cw_loaded *) files;
    cw_map names;
    CW_VEC(cuda_library *) libraries;
    cw_map symbols; // of each file that was read
} walk;

typedef struct {
    cw_elf_symbols all;
    cw_map defined; // by "name" and by "name@version"
    bool indexed, versioned;
} symbol_table;

static void add_installed_copies(walk *w, cuda_library *library, const cw_loaded *needer)
{
    cw_arena *arena = w->loader.arena;
    if (!w->installed)
        return;
    CW_EACH(copy, *w->installed) {
        cw_candidate candidate = {.rule = "the package's own loading"};
        if (!cw_equal_nocase(cw_basename(copy->path), library->name) || strstr(copy->path, "/stubs/") ||
            !cw_loader_open(&w->loader, copy->path, &candidate.file))
            continue;
        candidate.file.parent = needer;
        CW_PUSH(arena, library->copies, candidate);
        if (library->copies.items[0].by_system) {
            CW_LAST(library->copies) = library->copies.items[0];
            library->copies.items[0] = candidate;
        }
    }
}

static bool is_native(const cw_artifact *root)
{
#ifdef __aarch64__
    return cw_equal(root->processor, "aarch64") && !root->windows && !CW_ON_WINDOWS;
#else
    return cw_equal(root->processor, "x86-64") && !root->windows && !CW_ON_WINDOWS;
#endif
}

// The loader also takes a name as found that is the SONAME of a file that it has loaded.
static void add_file(walk *w, const cw_loaded *file, cuda_library *library)
{
    cw_arena *arena = w->loader.arena;
    cw_loaded *copy = CW_NEW(arena, cw_loaded);
    *copy = *file;
    CW_PUSH(arena, w->files, copy);
    if (file->links.soname && !cw_map_get(&w->names, file->links.soname))
        cw_map_put(arena, &w->names, file->links.soname, library);
}

// One that is not found is passed over.
static void preload(walk *w, const cw_loaded *root, const char *name)
{
    cuda_library *library = CW_NEW(w->loader.arena, cuda_library);
    library->copies = cw_loader_find(&w->loader, root, name, false, &library->tried);
    if (library->copies.count && !cw_comes_with_driver(cw_basename(name)))
        add_file(w, &library->copies.items[0].file, library);
}

static void load(walk *w, const cw_loaded *needer, const char *name, bool only_cuda)
{
    cw_arena *arena = w->loader.arena;
    const char *key = needer->windows ? cw_lower(arena, name) : name;
    bool is_cuda = cw_cuda_library(name, NULL);
    if ((only_cuda && !is_cuda) || cw_comes_with_driver(name))
        return;
    // The loader takes a name that is already loaded as found.
    cuda_library *library = cw_map_get(&w->names, key);
    bool first = !library;
    if (first) {
        library = CW_NEW(arena, cuda_library);
        library->name = name;
        cw_map_put(arena, &w->names, key, library);
    }
    CW_PUSH(arena, library->needers, needer);
    if (!first)
        return;
    library->copies = cw_loader_find(&w->loader, needer, name, is_cuda, &library->tried);
    if (is_cuda) {
        add_installed_copies(w, library, needer);
        CW_PUSH(arena, w->libraries, library);
    }
    // Windows' own libraries hold no GPU code, and need hundreds more.
    if (library->copies.count && (is_cuda || !cw_equal(library->copies.items[0].rule, "System32")))
        add_file(w, &library->copies.items[0].file, library);
    // A library's host may have loaded what it needs; a program has no such help.
    if (!library->copies.count && !is_cuda && w->root->kind == CW_PROGRAM && is_native(w->root) &&
        !w->loader.image)
        CW_PUSH(
            w->facts->arena, w->facts->unread,
            (cw_unread){.path = cw_strdup(w->facts->arena, name),
                        .reason = cw_format(w->facts->arena, "%s needs it, and the loader does not find it",
                                            cw_basename(needer->path))});
}

static symbol_table *symbols_of(walk *w, const char *path)
{
    cw_arena *arena = w->loader.arena;
    symbol_table *table = cw_map_get(&w->symbols, path);
    if (table)
        return table;
    table = CW_NEW(arena, symbol_table);
    cw_map_put(arena, &w->symbols, path, table);
    cw_file file;
    cw_error ignored;
    if (!w->loader.image && cw_file_open(&file, path, &ignored)) {
        cw_source source = cw_file_source(&file);
        cw_elf_header header;
        cw_elf_sections sections = {0};
        if (cw_elf_read_header(&source, &header) && cw_elf_read_sections(arena, &source, &header, &sections))
            cw_elf_read_symbols(arena, &source, &header, sections, CW_ELF_DYNSYM, &table->all);
        cw_file_close(&file);
    }
    return table;
}

static bool defines(walk *w, const char *path, const cw_elf_symbol *wanted)
{
    cw_arena *arena = w->loader.arena;
    symbol_table *table = symbols_of(w, path);
    CW_EACH(symbol, table->all) {
        if (table->indexed)
            break;
        if (!symbol->defined)
            continue;
        cw_map_put(arena, &table->defined, symbol->name, symbol);
        if (symbol->version)
            cw_map_put(arena, &table->defined, cw_format(arena, "%s@%s", symbol->name, symbol->version),
                       symbol);
        table->versioned |= symbol->version != NULL;
    }
    table->indexed = true;
    // A library without versions satisfies any.
    bool by_version = wanted->version && table->versioned;
    return cw_map_get(&table->defined,
                      by_version ? cw_format(arena, "%s@%s", wanted->name, wanted->version) : wanted->name);
}

static bool defined_anywhere(walk *w, const cw_elf_symbol *symbol)
{
    CW_EACH(file, w->files)
        if (defines(w, (*file)->path, symbol))
            return true;
    return false;
}

// The first later copy that has the symbol.
static const char *better_copy(walk *w, const cuda_library *library, const cw_elf_symbol *symbol)
{
    for (size_t i = 1; i < library->copies.count; i++)
        if (defines(w, library->copies.items[i].file.path, symbol))
            return library->copies.items[i].file.path;
    return NULL;
}

static bool find_lack(walk *w, const cuda_library *library, cw_dependency *problem)
{
    const char *picked = library->copies.items[0].file.path;
    bool shadows = false;
    CW_EACH(copy, library->copies)
        shadows |= !cw_same_file(copy->file.path, picked);
    // What is installed side by side was tested together.
    if ((!shadows && strstr(library->copies.items[0].rule, "PATH of")) || !symbols_of(w, picked)->all.count)
        return false;
    CW_EACH(needer, library->needers) {
        const symbol_table *needs = symbols_of(w, (*needer)->path);
        CW_EACH(symbol, needs->all) {
            // Without a version, only another copy can show that a symbol is expected in this library.
            bool expected = symbol->library ? cw_equal(symbol->library, library->name) : shadows;
            if (symbol->defined || symbol->weak || !*symbol->name || !expected || defines(w, picked, symbol))
                continue;
            const char *better = better_copy(w, library, symbol);
            if ((!better && !symbol->library) || defined_anywhere(w, symbol))
                continue;
            problem->needed_by = (*needer)->path;
            problem->other_path = better;
            problem->lacks = symbol->version
                                 ? cw_format(w->loader.arena, "%s, version %s", symbol->name, symbol->version)
                                 : symbol->name;
            return true;
        }
    }
    return false;
}

// From the real file's name, libcudnn.so.8.5.0, or else from the package that installed it.
static int version_of(const walk *w, const char *path)
{
    const char *real = cw_loader_real_path(&w->loader, path);
    const char *number = real ? strstr(cw_basename(real), ".so.") : NULL;
    if (number && strchr(number + 4, '.'))
        return cw_parse_version(cw_slice_of(number + 4));
    if (!w->installed)
        return CW_UNKNOWN;
    CW_EACH(copy, *w->installed)
        if (copy->package && strstr(copy->package->name, "cudnn") && cw_same_file(copy->path, path))
            return cw_parse_version(cw_slice_of(copy->package->version));
    return CW_UNKNOWN;
}

// cuDNN keeps its symbols across minor versions, and frameworks refuse one older than they were built with.
static bool find_older_cudnn(const walk *w, const cuda_library *library, cw_dependency *problem)
{
    const cw_candidate *picked = library->copies.items;
    if (!cw_starts_with(library->name, "libcudnn.so") || !cw_equal(picked->rule, "LD_LIBRARY_PATH"))
        return false;
    problem->version = version_of(w, picked->file.path);
    CW_EACH(copy, library->copies) {
        problem->other_version = version_of(w, copy->file.path);
        problem->other_path = copy->file.path;
        if (problem->version && problem->other_version > problem->version && !copy->by_system &&
            !cw_equal(copy->rule, picked->rule))
            return true;
    }
    return false;
}

// The same library of another major version, which shows what the environment was set up for.
static const char *other_major(const walk *w, const char *name)
{
    cw_library_info wanted, other;
    if (!w->installed || !cw_cuda_library(name, &wanted))
        return NULL;
    CW_EACH(copy, *w->installed)
        if (cw_cuda_library(cw_basename(copy->path), &other) && cw_equal(wanted.stem, other.stem) &&
            !cw_ends_with(copy->path, ".so"))
            return copy->path;
    return NULL;
}

// A copy that the image has, though not on its search path.
static const char *stray_copy(const walk *w, const char *name)
{
    for (size_t i = 0; w->loader.image && i < w->loader.image->libraries.count; i++) {
        const char *path = w->loader.image->libraries.items[i];
        if (cw_equal(cw_basename(path), name) && !strstr(path, "/stubs/") &&
            cw_loader_real_path(&w->loader, path))
            return path;
    }
    return NULL;
}

static void check_library(walk *w, const cuda_library *library)
{
    cw_arena *arena = w->facts->arena;
    cw_dependency problem = {.root = w->root, .needed_by = library->needers.items[0]->path};
    if (!library->copies.count) {
        problem.other_path = other_major(w, library->name);
        problem.stray_path = stray_copy(w, library->name);
        CW_EACH(rule, library->tried)
            CW_PUSH(arena, problem.searched, cw_strdup(arena, *rule));
    } else if (!w->root->windows &&
               (find_lack(w, library, &problem) || find_older_cudnn(w, library, &problem))) {
        const char *path = library->copies.items[0].file.path;
        problem.path = cw_strdup(arena, path);
        problem.rule = cw_strdup(arena, library->copies.items[0].rule);
    } else {
        return;
    }
    problem.name = cw_strdup(arena, library->name);
    const cw_system *image = w->loader.image;
    problem.needed_by = image
                            ? cw_format(arena, "%s%s", image->prefix, cw_plain_name(arena, problem.needed_by))
                            : cw_strdup(arena, problem.needed_by);
    problem.lacks = cw_strdup(arena, problem.lacks);
    problem.other_path = cw_strdup(arena, problem.other_path);
    problem.in_image = image != NULL;
    problem.checkable = image || (w->root->windows ? CW_ON_WINDOWS : is_native(w->root));
    problem.certain = w->root->kind == CW_PROGRAM && problem.checkable && !image;
    CW_PUSH(arena, w->facts->dependencies, problem);
}

// JAX and TensorFlow open cuDNN by name as they run, which shows only in their search path.
static void load_implied_cudnn(walk *w, const cw_loaded *root)
{
    const char *search_path = root->links.runpath ? root->links.runpath : root->links.rpath;
    if (!w->installed || !search_path || !strstr(search_path, "cudnn"))
        return;
    CW_EACH(copy, *w->installed)
        if (cw_starts_with(cw_basename(copy->path), "libcudnn.so."))
            load(w, root, cw_basename(copy->path), true);
}

void cw_follow_libraries(cw_case *facts, const cw_artifact *root, const cw_system *image,
                         const cw_installed_libraries *installed, cw_strings *loaded)
{
    // One of NVIDIA's libraries is asked about for its own sake.
    bool only_cuda = cw_is_cuda_library_file(root->path);
    if ((only_cuda && (installed || image)) ||
        (image && (root->windows || !cw_starts_with(root->path, image->prefix))))
        return;
    cw_arena scratch = {0};
    walk w = {
        .facts = facts, .root = root, .installed = installed, .loader = {.arena = &scratch, .image = image}};
    const char *start = image ? cw_format(&scratch, "/%s", root->path + strlen(image->prefix)) : root->path;
    // $ORIGIN is where a program really is, but where a library was found.
    const char *real = root->kind == CW_PROGRAM ? cw_loader_real_path(&w.loader, start) : NULL;
    cw_loaded first = {real ? real : start, root->processor, root->windows, root->links, NULL};
    add_file(&w, &first, CW_NEW(&scratch, cuda_library));
    cw_strings preloads = root->windows ? (cw_strings){0} : cw_loader_preloads(&w.loader);
    CW_EACH(name, preloads)
        preload(&w, &first, *name);
    load_implied_cudnn(&w, &first);
    for (size_t i = 0; i < w.files.count && i < MOST_LOADED; i++) {
        const cw_loaded *file = w.files.items[i];
        CW_EACH(name, file->links.needed)
            load(&w, file, *name, only_cuda);
        const char *path = i && loaded && !only_cuda ? cw_real_path(facts->arena, file->path) : NULL;
        if (path)
            CW_PUSH(facts->arena, *loaded, path);
    }
    CW_EACH(library, w.libraries)
        check_library(&w, *library);
    cw_arena_free(&scratch);
}
