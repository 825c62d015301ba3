#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check/check.h"
#include "fix/summary.h"
#include "format/write/cubin.h"
#include "os/file.h"
#include "repair/build.h"
#include "repair/cache.h"
#include "repair/plan.h"
#include "repair/rewrite.h"

static cw_arena arena;

static int free_arena(void **state)
{
    (void)state;
    cw_arena_free(&arena);
    return 0;
}

static void test_targets(void **state)
{
    (void)state;
    static const struct {
        cw_image source;
        int sm, compiler;
        const char *expected;
    } rows[] = {
        {{CW_PTX, 120, .ptx = 9020}, 90, 13000, "compute_90 9.0"},
        {{CW_PTX, 80, .ptx = 8080}, 89, 12020, "compute_80 8.2"},
        {{CW_PTX, 90, 'a', .ptx = 9020}, 90, 13000, "compute_90a 9.0"},
        {{CW_PTX, 90, 'a', .ptx = 8000}, 120, 13000, "compute_90 8.0"},
        {{CW_PTX, 100, 'f', .ptx = 9000}, 90, 13000, "compute_90 9.0"},
        {{CW_PTX, 120, .ptx = 8070}, 103, 13000, "compute_103 8.8"},
        {{CW_PTX, 120, .ptx = 9000}, 90, 99000, "compute_90 9.0"},
    };
    for (size_t i = 0; i < CW_COUNT(rows); i++) {
        cw_image target = cw_repair_target(&rows[i].source, rows[i].sm, rows[i].compiler);
        assert_string_equal(
            cw_format(&arena, "%s %s", cw_image_name(&arena, &target), cw_version_text(&arena, target.ptx)),
            rows[i].expected);
    }
}

static void test_options(void **state)
{
    (void)state;
    cw_ptx_options options = cw_parse_ptxas_options(&arena, "-O1 -dlcm=cg  --fmad false -maxrregcount=40 -g");
    assert_true(options.optimisation == 1 && options.no_fma && options.max_registers == 40);
    assert_string_equal(options.load_cache, "cg");
    options = cw_parse_ptxas_options(&arena, "--compile-only --fmad=true -dlcm=;x --maxrregcount");
    assert_true(options.optimisation == -1 && !options.no_fma && !options.max_registers &&
                !options.load_cache);
}

static uint64_t random_state;

static unsigned roll(unsigned sides)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(random_state >> 33) % sides;
}

// Space between tokens, with decoys in it.
static const char *gap(void)
{
    static const char *const gaps[] = {
        " ", "\n", "\t", "\r\n", " // } f0 .entry f1 {\n", "/* .target sm_1 \n} f2; */"};
    return gaps[roll(CW_COUNT(gaps))];
}

enum { FUNCTIONS = 12 };

// Function i calls those whose bit is set.
static const char *random_function(int i, unsigned calls)
{
    static const char *const heads[] = {".visible .entry", ".entry", ".weak .func (.param .b32 f0_result)",
                                        ".func .attribute(.unified(1, 2))"};
    cw_text text = {.arena = &arena};
    cw_text_addf(&text, "%s%sf%d(.param .u64 f%d_param)", heads[roll(CW_COUNT(heads))], gap(), i, i);
    cw_text_addf(&text, "%s%s{", roll(3) ? "" : " .maxntid 1, 1, 1 .pragma \"f3 }\";", gap());
    for (int callee = 0; callee < FUNCTIONS; callee++)
        if (calls >> callee & 1)
            cw_text_addf(&text, "{ call.uni%sf%d, (); mov.b64 {%%r1, %%r2}, %%f4; }", gap(), callee);
    cw_text_addf(&text, "%sret; }", gap());
    return text.data;
}

static unsigned callers_of(const unsigned calls[FUNCTIONS], unsigned set)
{
    for (int round = 0; round < FUNCTIONS; round++)
        for (int i = 0; i < FUNCTIONS; i++)
            set |= (unsigned)((calls[i] & set) != 0) << i;
    return set;
}

static const char *blanked(const char *text)
{
    char *copy = cw_strdup(&arena, text);
    for (char *at = copy; *at; at++)
        *at = *at == '\n' ? '\n' : ' ';
    return copy;
}

// The result is known by construction: the header changes, the culprit's callers go, and every other byte
// stays.
static void check_random_module(void)
{
    unsigned calls[FUNCTIONS] = {0}, culprit = roll(FUNCTIONS), tabled = roll(FUNCTIONS);
    for (int i = 0; i < 2 * FUNCTIONS; i++)
        calls[i / 2] |= roll(2) << roll(FUNCTIONS);
    unsigned lost = callers_of(calls, 1U << culprit);
    const char *gaps[] = {gap(), gap(), gap(), gap()};
    cw_text given = {.arena = &arena}, expected = {.arena = &arena};
    cw_text_addf(&given, "%s.version%s9.2%s.target%ssm_120a, debug\n", gaps[0], gaps[1], gaps[2], gaps[3]);
    cw_text_addf(&expected, "%s.version%s8.0%s.target%ssm_90, debug\n", gaps[0], gaps[1], gaps[2], gaps[3]);
    size_t line = 1;
    for (int i = 0; i < FUNCTIONS; i++) {
        const char *function = random_function(i, calls[i]);
        for (size_t at = 0; i == (int)culprit && at < given.size; at++)
            line += given.data[at] == '\n';
        const char *between = cw_format(&arena, "\n.file 1 \"f5 .entry {\"\n.global .u64 t%d[1] = {f%s};\n",
                                        i, i ? "oo" : cw_format(&arena, "%u", tabled));
        cw_text_addf(&given, "%s%s", function, between);
        cw_text_addf(&expected, "%s%s", lost >> i & 1 ? blanked(function) : function, between);
    }
    char *text = cw_ptx_retarget(&arena, given.data, &(cw_image){.sm = 90, .ptx = 8000});
    cw_ptx_outline outline = cw_ptx_outline_of(&arena, &text, 1);
    assert_int_equal(outline.symbols.count, FUNCTIONS);
    assert_int_equal(cw_ptx_condemn(&arena, cw_ptx_symbol_at(&outline, 0, line), "why"),
                     !(lost >> tabled & 1));
    cw_ptx_erase_condemned(&outline);
    assert_string_equal(text, expected.data);
}

static void test_rewriting_random_modules(void **state)
{
    for (uint64_t seed = 1; seed <= 2000; seed++) {
        random_state = seed;
        check_random_module();
        free_arena(state);
    }
}

static void test_text_without_a_preamble_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {"",
                                        "/*",
                                        ".version",
                                        ".version 9.0",
                                        ".version x .target sm_90",
                                        ".version 9.0 .target",
                                        "// .version 9.0 .target sm_90"};
    for (size_t i = 0; i < CW_COUNT(texts); i++)
        assert_null(cw_ptx_retarget(&arena, texts[i], &(cw_image){.sm = 75, .ptx = 8000}));
}

// An ELF header in the layout of CUDA 12, for sm_90 from compute_90, and one empty section.
static uint8_t *old_cubin(void)
{
    static const uint8_t bytes[128] = {0x7F, 'E',        'L',       'F',       2, 1,  1,         0x33,
                                       7,    [18] = 190, [40] = 64, [48] = 90, 5, 90, [58] = 64, [60] = 1};
    return memcpy(cw_alloc(&arena, sizeof bytes), bytes, sizeof bytes);
}

static void test_only_known_cubins_are_patched(void **state)
{
    (void)state;
    uint8_t *cubin = old_cubin();
    assert_true(cw_cubin_set_virtual_sm(&arena, cubin, 128, 120));
    assert_int_equal(cw_le32(cubin + 48), 120 << 16 | 5 << 8 | 90);
    for (cubin[8] = 8; cubin[8] <= 9; cubin[8]++)
        assert_false(cw_cubin_set_virtual_sm(&arena, cubin, 128, 120));
}

// Knows the instruction "novel" from CUDA 12.8 on.
static cw_compiled pretend_to_compile(cw_arena *memory, const cw_ptx_compiler *self,
                                      const cw_compile_job *job)
{
    (void)memory;
    if (self->cuda < 12080 && strstr(job->units.items[0].bytes.data, "novel"))
        return (cw_compiled){.log = "ptxas application ptx input, line 3; error   : Unknown 'novel'",
                             .rejected = true};
    return (cw_compiled){.cubin = old_cubin(), .size = 128};
}

static cw_ptx_compilers pretend_toolkit(cw_arena *memory, cw_strings paths, int driver_cuda)
{
    (void)driver_cuda;
    cw_ptx_compilers found = {0};
    CW_EACH(path, paths)
        CW_PUSH(memory, found,
                (cw_ptx_compiler){*path, *path, cw_parse_version(cw_slice_of(*path)),
                                  .compile = pretend_to_compile});
    return found;
}

static void add_unit(cw_build_order *order, int sm, const char *body)
{
    cw_slice text = cw_slice_of(cw_format(&arena, ".version 8.8\n.target sm_%d\n%s", sm, body));
    cw_image image = {CW_PTX, sm, .ptx = 8080, .stored_size = text.size, .size = text.size};
    CW_PUSH(&arena, order->units, (cw_packed_unit){image, text, ""});
}

static cw_build_order order_for(int sm, const char *body, const char *toolkits)
{
    cw_build_order order = {.sm = 90,
                            .driver = {"the driver", "libcuda", .cuda = 12020, .compile = pretend_to_compile},
                            .toolkit_paths = cw_split(&arena, toolkits, ' '),
                            .open_toolkit = pretend_toolkit};
    add_unit(&order, sm, body);
    return order;
}

static void test_a_newer_toolkit_comes_before_losing_a_kernel(void **state)
{
    (void)state;
    const char *body = ".entry a() { novel; }\n.entry b() { }";
    cw_build_order order = order_for(80, body, "12.9");
    cw_built built = cw_repair_build(&arena, &order);
    assert_string_equal(built.outcome.compiler, "12.9");
    assert_true(built.cubin.size && !built.outcome.lost_count && !built.at_first_try);

    order = order_for(80, body, "12.0");
    built = cw_repair_build(&arena, &order);
    assert_string_equal(built.outcome.compiler, "the driver");
    assert_true(built.cubin.size && built.outcome.lost_count == 1 && !built.at_first_try);
    assert_string_equal(built.outcome.lost.items[0].reason, "Unknown 'novel'");

    order = order_for(80, ".entry b() { }", "12.9");
    assert_true(cw_repair_build(&arena, &order).at_first_try);
}

static void test_the_chosen_ptxas_leads_unless_it_is_older_than_the_driver(void **state)
{
    (void)state;
    cw_build_order order = order_for(80, ".entry a() { }", "");
    order.chosen_ptxas = "12.2";
    assert_string_equal(cw_repair_build(&arena, &order).outcome.compiler, "12.2");
    order.chosen_ptxas = "12.1";
    assert_string_equal(cw_repair_build(&arena, &order).outcome.compiler, "the driver");
}

static void test_only_whole_static_shared_arrays_are_aligned(void **state)
{
    (void)state;
    const char *kept =
        ".shared .align 4 .b8 a[20]; .extern .shared .align 4 .b8 b[]; .shared .align 128 .b8 c[32];"
        ".global .align 4 .b8 d[32]; .param .u64 .ptr .shared .align 4 e, // .shared .align 4 .b8 f[32];";
    assert_string_equal(cw_ptx_align_shared(&arena, cw_format(&arena, ".shared .align 4 .b8 g[32];%s", kept)),
                        cw_format(&arena, ".shared .align 16 .b8 g[32];%s", kept));
}

static void test_a_link_may_not_mix_architectures_for_cub(void **state)
{
    (void)state;
    cw_build_order order = order_for(100, ".entry _ZN3cub1aEv() { }", "");
    add_unit(&order, 80, ".entry b() { }");
    assert_int_equal(cw_repair_build(&arena, &order).cubin.data[50], 100);
    add_unit(&order, 120, ".entry _ZN3cub1cEv() { }");
    assert_non_null(strstr(cw_repair_build(&arena, &order).outcome.refusal, "CUB"));
}

static void test_crossing_sm_70_is_a_warning(void **state)
{
    (void)state;
    for (int sm = 61; sm <= 70; sm += 9) {
        cw_repair_outcome outcome = {
            {CW_PTX, 80, .ptx = 8000}, {CW_PTX, sm, .ptx = 8000}, "the driver", .sm = sm};
        cw_report report = {.facts = &(cw_case){.arena = &arena}};
        cw_report_repairs(&report, &(cw_trace){0}, (cw_repair_outcomes){&outcome, 1, 1}, false);
        assert_int_equal(report.findings.items[0]->severity, sm < 70 ? CW_WARNING : CW_NOTE);
    }
}

static void test_the_cache_drops_what_was_used_longest_ago(void **state)
{
    (void)state;
    enum { SIZE = 10000 };
    cw_cache cache = {mkdtemp((char[]){"/tmp/cuwhy-test-XXXXXX"}), 3 * SIZE + 100};
    cw_slice bytes = {cw_alloc(&arena, cache.limit), SIZE};
    const char *keys[] = {"a", "b", "c"};
    for (int i = 0; i < 3; i++) {
        cw_cache_put(&arena, &cache, keys[i], bytes);
        const struct timespec times[] = {{.tv_sec = i}, {.tv_sec = i}};
        assert_int_equal(utimensat(AT_FDCWD, cw_path_join(&arena, cache.folder, keys[i]), times, 0), 0);
    }
    assert_int_equal(cw_cache_get(&arena, &cache, "a").size, SIZE);
    cw_cache_put(&arena, &cache, "d", bytes);
    cw_cache_put(&arena, &cache, "e", (cw_slice){bytes.data, cache.limit});
    cw_strings left = cw_paths_in(&arena, cache.folder, "", "");
    CW_EACH(path, left) {
        unlink(*path);
        *path = cw_basename(*path);
    }
    rmdir(cache.folder);
    assert_string_equal(cw_join(&arena, left, " "), "a c d");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_targets),
        cmocka_unit_test(test_options),
        cmocka_unit_test(test_rewriting_random_modules),
        cmocka_unit_test(test_text_without_a_preamble_is_refused),
        cmocka_unit_test(test_only_known_cubins_are_patched),
        cmocka_unit_test(test_a_newer_toolkit_comes_before_losing_a_kernel),
        cmocka_unit_test(test_the_chosen_ptxas_leads_unless_it_is_older_than_the_driver),
        cmocka_unit_test(test_only_whole_static_shared_arrays_are_aligned),
        cmocka_unit_test(test_a_link_may_not_mix_architectures_for_cub),
        cmocka_unit_test(test_crossing_sm_70_is_a_warning),
        cmocka_unit_test(test_the_cache_drops_what_was_used_longest_ago),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
