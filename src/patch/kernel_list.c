// `--kernels`: the list of the kernels that are to be translated.
#include <string.h>

#include "format/cubin.h"
#include "os/file.h"
#include "patch/parts.h"
#include "translate/translate.h"

enum { LARGEST_LIST = 256 << 20, SHOWN = 60 };

// Those of an identifier in PTX, and the dot, which compilers put before the number of a clone.
static bool is_symbol(cw_slice name)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$%.";
    return strspn(name.data, allowed) == name.size;
}

bool cw_read_kernel_list(cw_patcher *patcher)
{
    const char *path = patcher->order->kernels;
    cw_error cause;
    cw_slice text = cw_read_text(patcher->arena, path, LARGEST_LIST, &cause), line;
    if (!text.data)
        return cw_fail(patcher->error, "--kernels %s: %s", path, cause.message);
    for (size_t number = 1; cw_next_piece(&text, '\n', &line); number++) {
        cw_slice name = cw_trim(line);
        if (name.size && !is_symbol(name))
            return cw_fail(patcher->error,
                           "%s:%zu: \"%.*s\" is not the mangled name of a kernel; `cuwhy run --fix "
                           "--kernels-used FILE` writes such a list",
                           path, number, (int)CW_MIN(name.size, (size_t)SHOWN), name.data);
        if (name.size)
            cw_map_add(patcher->arena, &patcher->listed, cw_slice_dup(patcher->arena, name));
    }
    return patcher->listed.count || cw_fail(patcher->error, "--kernels %s: it names no kernel", path);
}

cw_kernel_choice cw_choose_kernels(cw_arena *arena, const cw_patcher *patcher, const cw_repair_input *input,
                                   int sm)
{
    const cw_image *image = patcher->order->kernels ? cw_translation_source(&input->module, sm) : NULL;
    cw_kernel_choice choice = {0};
    cw_arena scratch = {0};
    cw_module found = {0};
    cw_packed_unit packed;
    cw_unit cubin;
    if (image && cw_repair_input_fetch(&scratch, input, image, &packed) &&
        cw_repair_unpack(&scratch, &packed, &cubin)) {
        // A cubin whose kernels cannot be listed is refused by the repair, for the same reason.
        cw_source source = cw_memory_source(cubin.bytes.data, cubin.bytes.size);
        cw_cubin_read_kernels(&scratch, &source, SIZE_MAX, &found);
    }
    CW_EACH(name, found.kernels) {
        if (cw_map_get(&patcher->listed, *name))
            cw_map_add(arena, &choice.listed, *name);
        else
            choice.unlisted++;
    }
    cw_arena_free(&scratch);
    return choice;
}

void cw_count_listed(const cw_patch_file *file, int sm, cw_list_tally *sum)
{
    CW_EACH(tally, file->tallies) {
        sum->listed += tally->sm == sm ? tally->listed : 0;
        sum->unlisted += tally->sm == sm ? tally->unlisted : 0;
    }
}

bool cw_kernel_list_is_of_use(const cw_patcher *patcher)
{
    cw_list_tally sum = {0};
    CW_EACH(file, patcher->files)
        CW_EACH(target, patcher->targets)
            cw_count_listed(*file, (*target)->gpu->sm, &sum);
    return sum.listed || !sum.unlisted ||
           cw_fail(patcher->error, "--kernels %s: it names none of the kernels that can be translated here",
                   patcher->order->kernels);
}
