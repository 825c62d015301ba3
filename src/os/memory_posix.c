#include "os/memory.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"

static const char *text_of(cw_arena *arena, const char *folder, const char *name)
{
    cw_error ignored;
    const char *text = cw_read_file(arena, cw_format(arena, "%s/%s", folder, name), 1 << 20, &ignored).data;
    return text ? text : "";
}

// The word "max" stands for no limit.
static uint64_t bytes_in(const char *text, uint64_t unit)
{
    uint64_t number = strtoull(text, NULL, 10);
    return number ? number * unit : UINT64_MAX;
}

// Each group above has a say. A container may see its own group as the top, under a path that is not there.
static uint64_t limit_of_group(cw_arena *arena, const char *folder, const char *group, const char *name)
{
    cw_strings steps = cw_split(arena, group, '/');
    uint64_t least = bytes_in(text_of(arena, folder, name), 1);
    CW_EACH(step, steps) {
        folder = cw_path_join(arena, folder, *step);
        uint64_t limit = bytes_in(text_of(arena, folder, name), 1);
        least = CW_MIN(least, limit);
    }
    return least;
}

// A line of /proc/self/cgroup is "0::PATH" in version 2, and "NUMBER:memory:PATH" in version 1.
static uint64_t limit_in_line(cw_arena *arena, const char *root, const char *line)
{
    const char *mount = cw_format(arena, "%s/sys/fs/cgroup", root), *old = strstr(line, ":memory:");
    if (old)
        return limit_of_group(arena, cw_path_join(arena, mount, "memory"), old + strlen(":memory:"),
                              "memory.limit_in_bytes");
    return cw_starts_with(line, "0::") ? limit_of_group(arena, mount, line + strlen("0::"), "memory.max")
                                       : UINT64_MAX;
}

uint64_t cw_usable_memory_under(cw_arena *arena, const char *root)
{
    static const char label[] = "MemAvailable:";
    const char *available = strstr(text_of(arena, root, "proc/meminfo"), label);
    uint64_t least = available ? bytes_in(available + strlen(label), 1024) : UINT64_MAX;
    cw_strings lines = cw_split(arena, text_of(arena, root, "proc/self/cgroup"), '\n');
    CW_EACH(line, lines) {
        uint64_t limit = limit_in_line(arena, root, *line);
        least = CW_MIN(least, limit);
    }
    return least;
}

uint64_t cw_usable_memory(cw_arena *arena)
{
    uint64_t all = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t usable = cw_usable_memory_under(arena, "");
    return CW_MIN(all, usable);
}
