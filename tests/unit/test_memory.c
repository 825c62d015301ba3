// The memory that can be counted on is the least that /proc and the control groups allow.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "os/memory.h"

#define MEMINFO "proc/meminfo", "MemTotal: 900 kB\nMemFree: 1 kB\nMemAvailable:    8 kB\n"

// `files` are paths and their texts in turn, and end with NULL.
static uint64_t usable_with(const char *const *files)
{
    cw_arena arena = {0};
    cw_strings made = {0};
    const char *root = mkdtemp(cw_strdup(&arena, "/tmp/cuwhy-memory-XXXXXX"));
    assert_non_null(root);
    CW_PUSH(&arena, made, root);
    for (; *files; files += 2) {
        const char *path = root;
        cw_strings steps = cw_split(&arena, files[0], '/');
        CW_EACH(step, steps) {
            mkdir(path, 0700);
            path = cw_path_join(&arena, path, *step);
            cw_strings_add_once(&arena, &made, path);
        }
        FILE *file = fopen(path, "w");
        assert_non_null(file);
        fputs(files[1], file);
        fclose(file);
    }
    uint64_t usable = cw_usable_memory_under(&arena, root);
    for (size_t i = made.count; i--;)
        remove(made.items[i]);
    cw_arena_free(&arena);
    return usable;
}

#define USABLE(...) usable_with((const char *const[]){__VA_ARGS__, NULL})

static void without_a_limit_it_is_what_is_available(void **state)
{
    (void)state;
    assert_int_equal(USABLE(MEMINFO, "proc/self/cgroup", "0::/\n", "sys/fs/cgroup/memory.max", "max\n"),
                     8192);
    assert_int_equal(USABLE("proc/version", ""), UINT64_MAX);
}

static void a_group_above_limits_those_below(void **state)
{
    (void)state;
    assert_int_equal(USABLE(MEMINFO, "proc/self/cgroup", "0::/job/step\n", "sys/fs/cgroup/job/memory.max",
                            "5000\n", "sys/fs/cgroup/job/step/memory.max", "7000\n"),
                     5000);
}

static void a_container_sees_its_group_of_version_1_at_the_top(void **state)
{
    (void)state;
    assert_int_equal(USABLE(MEMINFO, "proc/self/cgroup", "5:cpu:/\n4:memory:/docker/abc\n0::/\n",
                            "sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n"),
                     3000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(without_a_limit_it_is_what_is_available),
                                       cmocka_unit_test(a_group_above_limits_those_below),
                                       cmocka_unit_test(a_container_sees_its_group_of_version_1_at_the_top)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
