// Shows what the translator makes of a cubin (docs/internals/translator.md).
#include <inttypes.h>
#include <stdio.h>

#include "os/file.h"
#include "translate/translate.h"

static void print_instruction(void *context, const cw_listed_instruction *instruction)
{
    (void)context;
    printf("%s\t%" PRIx32 "\t%016" PRIx64 "%016" PRIx64 "\t%s\t%s\n", instruction->function,
           instruction->offset, instruction->bits[1], instruction->bits[0],
           instruction->form ? instruction->form : "?", instruction->text ? instruction->text : "?");
}

static bool print_ptx(cw_arena *arena, cw_slice cubin, cw_selection selection, cw_error *error)
{
    cw_translation translation;
    if (!cw_translate(arena, cubin.data, cubin.size, selection, &translation, error))
        return false;
    fwrite(translation.ptx, 1, translation.size, stdout);
    CW_EACH(refusal, translation.refused)
        fprintf(stderr, "refused\t%s\t%s\n", refusal->name, refusal->reason);
    fprintf(stderr, "%zu kernels, %zu refused\n", translation.kernel_count, translation.refused.count);
    return true;
}

// `words` are the command, the cubin and the kernels.
static bool show(cw_arena *arena, char **words, cw_error *error)
{
    static const char *const commands[] = {[CW_TOGETHER] = "ptx", [CW_FRAME] = "frame", [CW_APART] = "apart"};
    cw_slice cubin = cw_read_file(arena, words[1], (size_t)1 << 30, error);
    cw_map kernels = {0};
    if (!cubin.data)
        return false;
    for (char **kernel = words + 2; *kernel; kernel++)
        cw_map_add(arena, &kernels, *kernel);
    for (cw_arrangement each = 0; each < CW_COUNT(commands); each++)
        if (cw_equal(words[0], commands[each]))
            return print_ptx(arena, cubin,
                             (cw_selection){each, words[2] ? &kernels : NULL, .stubs = each == CW_FRAME},
                             error);
    return cw_equal(words[0], "list")
               ? cw_translate_list(cubin.data, cubin.size, print_instruction, NULL, error)
               : cw_fail(error, "there is no command %s", words[0]);
}

int main(int argc, char **argv)
{
    cw_arena arena = {0};
    cw_error error;
    int status = 0;
    if (argc == 2 && cw_equal(argv[1], "forms")) {
        cw_strings forms = cw_translate_forms(&arena);
        CW_EACH(form, forms)
            puts(*form);
    } else if (argc < 3) {
        fputs("usage: translate ptx|frame|apart CUBIN [KERNEL...] | list CUBIN | forms\n", stderr);
        status = 2;
    } else if (!show(&arena, argv + 1, &error)) {
        fprintf(stderr, "%s: %s\n", argv[2], error.message);
        status = 1;
    }
    cw_arena_free(&arena);
    return status;
}
