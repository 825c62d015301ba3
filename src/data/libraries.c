#include "data/libraries.h"

#include <ctype.h>
#include <string.h>

#include "data/table.h"

extern const char cw_data_libraries[], cw_data_vendor_kernels[];

// auditwheel adds "-HASH" to the libraries that it bundles.
static bool find_stem(const char *name, char stem[32])
{
    size_t length = strlen(name);
    bool dll = length > 4 && cw_equal_nocase(name + length - 4, ".dll");
    if (!dll && !(cw_starts_with(name, "lib") && strstr(name, ".so")))
        return false;
    name += dll ? 0 : 3;
    length = strcspn(name, ".-");
    const char *bits = dll ? strstr(name, "64_") : NULL;
    if (!bits && dll)
        bits = strpbrk(name, "_");
    if (bits)
        length = CW_MIN(length, (size_t)(bits - name));
    if (length >= 32)
        return false;
    for (size_t i = 0; i < length; i++)
        stem[i] = (char)tolower((unsigned char)name[i]);
    stem[length] = '\0';
    return true;
}

static int leading_number(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits ? cw_slice_number((cw_slice){text, digits}) : -1;
}

// Reads libcudart.so.10.2, cudart64_102.dll and cudnn_ops64_9.dll.
static void find_number(const char *name, cw_library_info *found)
{
    const char *so = strstr(name, ".so."), *dll = strstr(name, "64_"), *dot = so ? strchr(so + 4, '.') : NULL;
    found->number = leading_number(so ? so + 4 : dll ? dll + 3 : "");
    found->minor = dot ? leading_number(dot + 1) : -1;
    if (!so && found->number >= 50) {
        found->minor = found->number % 10;
        found->number /= 10;
    }
}

bool cw_cuda_library(const char *name, cw_library_info *info)
{
    cw_library_info found = {0};
    if (!find_stem(name, found.stem))
        return false;
    for (cw_table row = cw_table_open(cw_data_libraries); cw_table_next(&row);) {
        if (!cw_slice_matches(row.cells[0], found.stem))
            continue;
        found.pip = row.cells[1];
        found.conda = row.cells[2];
        found.numbers = row.cells[4];
        found.releases = row.cells[5];
        find_number(name, &found);
        found.optional = cw_slice_is(row.cells[3], "optional");
        if (info)
            *info = found;
        return true;
    }
    return false;
}

bool cw_is_cuda_library_file(const char *path)
{
    return path && cw_cuda_library(cw_basename(path), NULL);
}

// Up to CUDA 10.0 all the toolkit's files bore its version.
cw_strings cw_library_majors(cw_arena *arena, const cw_library_info *library)
{
    const char *number = cw_format(arena, "%d", library->number);
    bool early = library->number <= 10 && library->minor >= 0 && !cw_slice_is(library->releases, "number");
    if (library->number >= 7 && (early || !library->numbers.size))
        return cw_split(arena, number, ',');
    cw_slice rest = library->numbers;
    for (cw_slice entry, key; rest.size && cw_next_piece(&rest, ' ', &entry);)
        if (cw_next_piece(&entry, '=', &key) && cw_slice_is(key, number))
            return cw_split(arena, cw_slice_dup(arena, entry), ',');
    return (cw_strings){0};
}

const char *cw_library_releases(cw_arena *arena, const cw_library_info *library, int sm)
{
    if (!cw_slice_is(library->releases, "number"))
        return cw_slice_dup(arena, library->releases);
    if (cw_starts_with(library->stem, "cudnn") && library->number == 9 && sm && sm < 75)
        return ">=9,<9.11"; // later ones start at sm_75
    return library->number > 0 ? cw_format(arena, "==%d.*", library->number) : "";
}

const char *cw_library_wheel(cw_arena *arena, const cw_library_info *library, int major, int sm)
{
    const char *name = cw_slice_dup(arena, library->pip);
    if (!*name || major < 11)
        return NULL;
    bool own_versions = cw_ends_with(name, "-");
    if (own_versions || major < 13)
        name = cw_format(arena, "%s%scu%d", name, own_versions ? "" : "-", major);
    return cw_format(arena, "%s%s", name, cw_library_releases(arena, library, sm));
}

bool cw_comes_with_driver(const char *name)
{
    return cw_starts_with(name, "libcuda.so") || cw_starts_with(name, "libnvidia-") ||
           cw_starts_with(name, "libnvcuvid") || cw_equal_nocase(name, "nvcuda.dll");
}

const char *cw_library_of_kernels(cw_arena *arena, cw_strings kernels)
{
    for (cw_table row = cw_table_open(cw_data_vendor_kernels); kernels.count && cw_table_next(&row);) {
        const char *mark = cw_table_text(arena, &row, 0);
        CW_EACH(name, kernels)
            if (*mark == '^' ? cw_starts_with(*name, mark + 1) : strstr(*name, mark) != NULL)
                return cw_table_text(arena, &row, 1);
    }
    return NULL;
}
