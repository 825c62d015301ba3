// The translator: its reader of cubins, its decoder, and the passes after it.
#include <string.h>

#include "harness.h"
#include "translate/translate.h"

static void check_instruction(void *context, const cw_listed_instruction *instruction)
{
    (void)context;
    cw_fuzz_require(!instruction->form == !instruction->text, "an instruction is known wholly or not at all");
}

static void check_translation(const cw_translation *translation)
{
    cw_fuzz_require(strlen(translation->ptx) == translation->size, "the PTX has the size that is given");
    size_t kernels = 0;
    for (size_t i = 0; i < translation->size; i++) {
        const char *at = translation->ptx + i;
        cw_fuzz_require(*at == '\n' || *at == '\t' || (*at >= ' ' && *at <= '~'), "the PTX is plain text");
        kernels += *at == '.' && cw_starts_with(at, ".entry ");
    }
    cw_fuzz_require(kernels - translation->stubs.count + translation->deferred_count +
                            translation->refused.count ==
                        translation->kernel_count,
                    "each kernel is either translated, deferred or refused");
    CW_EACH(refusal, translation->refused)
        cw_fuzz_require(refusal->name && *refusal->reason, "a refusal has a name and a reason");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cw_arena arena = {0};
    cw_error error = {0};
    cw_translation translation;
    if (cw_translate(&arena, data, size, (cw_selection){.arrangement = size % 3, .stubs = true}, &translation,
                     &error))
        check_translation(&translation);
    else
        cw_fuzz_require(*error.message, "a failure has a cause");
    cw_translate_list(data, size, check_instruction, NULL, &error);
    cw_arena_free(&arena);
    return 0;
}
