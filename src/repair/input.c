#include "repair/input.h"

#include <string.h>

#include "format/cubin.h"
#include "format/fatbin.h"
#include "format/payload.h"
#include "format/ptx.h"

enum { LARGEST_UNIT = 1 << 30, LONGEST_OPTIONS = 4096, OPTIONS_DESCRIPTOR = 20 };

bool cw_repair_input_open(cw_arena *arena, cw_source source, cw_repair_input *input)
{
    *input = (cw_repair_input){.source = source};
    cw_fatbin fatbin;
    cw_image image;
    input->is_container = cw_fatbin_open(&fatbin, &input->source, 0);
    if (!input->is_container) {
        if (!cw_cubin_read_image(&source, &image) && !cw_ptx_read_image(&source, &image))
            return false;
        image.size = image.stored_size = source.size;
        CW_PUSH(arena, input->module.images, image);
        return true;
    }
    for (uint64_t entry = fatbin.next; cw_fatbin_next(&fatbin, &image); entry = fatbin.next) {
        CW_PUSH(arena, input->module.images, image);
        CW_PUSH(arena, input->entries, entry);
    }
    return fatbin.next == fatbin.end;
}

// An entry's header points to an offset and a length, all counted from its start.
static const char *read_options(cw_arena *arena, const cw_source *source, uint64_t entry)
{
    uint8_t raw[8];
    if (!cw_read(source, entry + OPTIONS_DESCRIPTOR, raw, 4) || !cw_le32(raw) ||
        !cw_read(source, entry + cw_le32(raw), raw, sizeof raw))
        return "";
    const uint8_t *text =
        cw_read_copy(arena, source, entry + cw_le32(raw), cw_le32(raw + 4), LONGEST_OPTIONS);
    return text ? (const char *)text : "";
}

bool cw_repair_input_fetch(cw_arena *arena, const cw_repair_input *input, const cw_image *image,
                           cw_packed_unit *packed)
{
    const uint8_t *stored =
        cw_read_copy(arena, &input->source, image->offset, image->stored_size, LARGEST_UNIT);
    *packed = (cw_packed_unit){*image, {(const char *)stored, (size_t)image->stored_size}, ""};
    packed->image.offset = 0;
    if (input->is_container && image->kind == CW_PTX)
        packed->options =
            read_options(arena, &input->source, input->entries.items[image - input->module.images.items]);
    return stored != NULL;
}

bool cw_repair_unpack(cw_arena *arena, const cw_packed_unit *packed, cw_unit *unit)
{
    cw_source stored = cw_memory_source(packed->stored.data, packed->stored.size), bytes;
    cw_ptx_options options = cw_parse_ptxas_options(arena, packed->options);
    if (packed->image.kind == CW_PTX && packed->image.codec == CW_PLAIN) {
        *unit = (cw_unit){CW_PTX, cw_slice_of(packed->stored.data), options};
        return true;
    }
    cw_payload *payload = cw_payload_open(&stored, &packed->image, packed->image.size, &bytes);
    const char *whole =
        payload ? (const char *)cw_read_copy(arena, &bytes, 0, bytes.size, LARGEST_UNIT) : NULL;
    cw_payload_close(payload);
    if (!whole)
        return false;
    *unit = (cw_unit){packed->image.kind,
                      {whole, packed->image.kind == CW_PTX ? strlen(whole) : (size_t)bytes.size},
                      options};
    return true;
}

// ptxas takes "--name=value", "--name value" and "-O3".
cw_ptx_options cw_parse_ptxas_options(cw_arena *arena, const char *text)
{
    char *spaced = cw_strdup(arena, text);
    for (char *equals = spaced; (equals = strchr(equals, '='));)
        *equals = ' ';
    cw_strings words = cw_split(arena, spaced, ' ');
    cw_ptx_options options = {.optimisation = -1};
    for (size_t i = 0; i < words.count; i++) {
        const char *name = words.items[i], *value = i + 1 < words.count ? words.items[i + 1] : "";
        int number = cw_slice_number(cw_slice_of(value));
        if (cw_has_word("-maxrregcount --maxrregcount", name))
            options.max_registers = CW_MAX(number, 0);
        else if (cw_has_word("-O --opt-level", name))
            options.optimisation = number;
        else if (cw_starts_with(name, "-O"))
            options.optimisation = cw_slice_number(cw_slice_of(name + 2));
        else if (cw_has_word("-dlcm --def-load-cache", name) && cw_has_word("cg ca", value))
            options.load_cache = value;
        else if (cw_has_word("-fmad --fmad", name))
            options.no_fma = cw_equal(value, "false");
    }
    return options;
}
