#include "translate/object.h"

#include <string.h>

#include "base/map.h"
#include "format/cubin.h"
#include "translate/decode/decode.h"

enum { LINKED = 2, NEW_ABI = 8, SHT_RELA = 4, SHT_NOBITS = 8, SHT_REL = 9, SHF_EXECINSTR = 4 };
enum { STT_OBJECT = 1, STT_TEXTURE = 10, STT_CUDA_OBJECT = 13, MANAGED = 4, ENTRY_POINT = 0x10 };
enum { LARGEST_CUBIN = 1 << 30, MOST_SECTIONS = 0xFF00, LONGEST_NAME = 65536, SIZED_RECORD = 4 };

typedef struct {
    cw_arena *arena;
    cw_object *object;
    cw_elf_sections sections;
    cw_map parts; // by name
    cw_error *error;
} reader;

bool cw_next_attribute(const cw_part *part, cw_attribute attribute, uint64_t *at, cw_slice *value)
{
    // A record is a format, an attribute and 16 bits, which in one format count the bytes that follow.
    while (part && part->bytes && *at + 4 <= part->size) {
        const uint8_t *record = part->bytes + *at;
        size_t size = record[0] == SIZED_RECORD ? cw_le16(record + 2) : 0;
        *at += 4 + size;
        *value = record[0] == SIZED_RECORD ? (cw_slice){(const char *)record + 4, size}
                                           : (cw_slice){(const char *)record + 2, 2};
        if (record[1] == attribute && *at <= part->size)
            return true;
    }
    return false;
}

uint32_t cw_attribute_word(cw_slice value, size_t index)
{
    return index < value.size / 4 ? cw_le32((const uint8_t *)value.data + 4 * index) : 0;
}

const cw_relocation *cw_relocation_at(const cw_part *part, uint64_t offset, uint64_t size)
{
    size_t low = 0, count = part ? part->relocations.count : 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (part->relocations.items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && part->relocations.items[low].offset - offset < size ? &part->relocations.items[low]
                                                                              : NULL;
}

const cw_symbol *cw_symbol_before(cw_symbol_list symbols, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = symbols.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (symbols.items[middle]->offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? symbols.items[low - 1] : NULL;
}

bool cw_is_ptx_name(const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$0123456789");
    return size > (size_t)(*name == '_' || *name == '$') && !name[size] && (*name > '9' || *name == '$');
}

// Names may overlap in their table, so that a small file can hold a great deal of them.
static bool name_fits(const char *name, size_t *room)
{
    size_t size = strnlen(name, LONGEST_NAME);
    if (size == LONGEST_NAME || size > *room)
        return false;
    *room -= size;
    return true;
}

static bool read_parts(reader *r, const uint8_t *bytes, size_t size)
{
    cw_source source = cw_memory_source(bytes, size);
    uint64_t stored = 0;
    size_t room = 8 * size;
    uint32_t address = CW_INSTRUCTION_SIZE;
    r->object->parts.count = r->sections.count;
    r->object->parts.items = cw_alloc(r->arena, r->sections.count * sizeof(cw_part));
    for (size_t i = 1; i < r->sections.count; i++) {
        const cw_elf_section *section = &r->sections.items[i];
        cw_part *part = &r->object->parts.items[i];
        *part = (cw_part){.name = section->name, .size = section->size, .alignment = section->alignment};
        if (!name_fits(part->name, &room))
            return cw_fail(r->error, "the names of its sections are too long");
        cw_map_put(r->arena, &r->parts, part->name, part);
        if (section->type == SHT_NOBITS)
            continue;
        if (!cw_source_holds(&source, section->offset, section->size) || (stored += section->size) > size)
            return cw_fail(r->error, "its sections overlap, or reach past its end");
        part->bytes = bytes + section->offset;
        if (section->flags & SHF_EXECINSTR && cw_starts_with(part->name, ".text.")) {
            part->size -= part->size % CW_INSTRUCTION_SIZE;
            part->address = address;
            part->registers = section->info >> 24;
            address += (uint32_t)part->size + CW_INSTRUCTION_SIZE;
            r->object->instruction_count += part->size / CW_INSTRUCTION_SIZE;
        }
    }
    return true;
}

static const cw_part *companion(reader *r, const char *prefix, const cw_part *code)
{
    cw_arena scratch = {0};
    const cw_part *part =
        cw_map_get(&r->parts, cw_format(&scratch, "%s%s", prefix, code->name + strlen(".text")));
    cw_arena_free(&scratch);
    return part;
}

static void find_companions(reader *r)
{
    CW_EACH(part, r->object->parts) {
        if (!part->address)
            continue;
        part->attributes = companion(r, ".nv.info", part);
        part->parameters = companion(r, ".nv.constant0", part);
        part->literals = companion(r, ".nv.constant2", part);
        part->shared = companion(r, ".nv.shared", part);
    }
    r->object->addresses = cw_map_get(&r->parts, ".nv.constant4");
}

static cw_symbol_kind kind_of(const cw_elf_symbol *symbol, const cw_part *part)
{
    if (symbol->type == STT_TEXTURE)
        return CW_SYMBOL_TEXTURE;
    if (symbol->function && !symbol->defined)
        return CW_SYMBOL_IMPORT;
    if (!part || symbol->value > part->size)
        return CW_SYMBOL_OTHER;
    if (symbol->function && part->address)
        return CW_SYMBOL_FUNCTION;
    if ((symbol->type != STT_OBJECT && symbol->type != STT_CUDA_OBJECT) ||
        symbol->size > part->size - symbol->value)
        return CW_SYMBOL_OTHER;
    if (cw_equal(part->name, ".nv.global") || cw_equal(part->name, ".nv.global.init"))
        return CW_SYMBOL_GLOBAL;
    return cw_equal(part->name, ".nv.constant3") ? CW_SYMBOL_CONSTANT : CW_SYMBOL_OTHER;
}

static void file_symbol(reader *r, cw_symbol *symbol, cw_part *part)
{
    size_t index = (size_t)(symbol - r->object->symbols.items);
    if (symbol->kind == CW_SYMBOL_IMPORT) {
        symbol->address = (uint32_t)(UINT32_MAX - CW_INSTRUCTION_SIZE * (index + 1));
    } else if (symbol->kind == CW_SYMBOL_FUNCTION) {
        symbol->address = part->address + (uint32_t)symbol->offset;
        CW_PUSH(r->arena, part->functions, symbol);
        if (symbol->kernel)
            CW_PUSH(r->arena, r->object->kernels, symbol);
    } else if (symbol->kind != CW_SYMBOL_OTHER) {
        CW_PUSH(r->arena, r->object->variables, symbol);
        if (symbol->kind == CW_SYMBOL_CONSTANT)
            CW_PUSH(r->arena, r->object->constants, symbol);
    }
}

static int compare_symbols(const void *a, const void *b)
{
    const cw_symbol *first = *(cw_symbol *const *)a, *second = *(cw_symbol *const *)b;
    if (first->offset != second->offset)
        return first->offset < second->offset ? -1 : 1;
    if (first->size != second->size)
        return first->size < second->size ? -1 : 1;
    return (first > second) - (first < second);
}

// A link leaves several private variables of one name. The host can ask for none of them.
static void name_variables(reader *r)
{
    cw_map names = {0};
    CW_EACH(variable, r->object->variables)
        if (!cw_is_ptx_name((*variable)->name) || !cw_map_add(r->arena, &names, (*variable)->name))
            (*variable)->name =
                cw_format(r->arena, "$$variable%d", (int)(variable - r->object->variables.items));
}

static bool read_symbols(reader *r, cw_elf_symbols symbols, size_t room)
{
    cw_object *object = r->object;
    object->symbols.count = symbols.count;
    object->symbols.items = cw_alloc(r->arena, symbols.count * sizeof(cw_symbol));
    for (size_t i = 0; i < symbols.count; i++) {
        const cw_elf_symbol *raw = &symbols.items[i];
        if (!name_fits(raw->name, &room))
            return cw_fail(r->error, "the names of its symbols are too long");
        cw_part *part =
            raw->defined && raw->section < object->parts.count ? &object->parts.items[raw->section] : NULL;
        cw_symbol *symbol = &object->symbols.items[i];
        *symbol = (cw_symbol){.name = raw->name,
                              .kind = kind_of(raw, part),
                              .part = part,
                              .offset = raw->value,
                              .size = raw->size,
                              .kernel = raw->function && raw->defined && raw->other & ENTRY_POINT,
                              .managed = raw->other & MANAGED};
        if (symbol->kernel && symbol->kind != CW_SYMBOL_FUNCTION)
            return cw_fail(r->error, "one of its kernels has no code");
        file_symbol(r, symbol, part);
    }
    CW_SORT(object->variables, compare_symbols);
    CW_SORT(object->constants, compare_symbols);
    CW_EACH(part, object->parts)
        CW_SORT(part->functions, compare_symbols);
    name_variables(r);
    return true;
}

// Types as CUDA 9.2 to 13.0 write them.
static cw_relocation_kind relocation_kind(uint32_t type)
{
    switch (type) {
    case 0x02:
    case 0x04:
        return CW_WHOLE_ADDRESS;
    case 0x06:
        return CW_TEXTURE_HANDLE;
    case 0x38:
        return CW_LOW_ADDRESS;
    case 0x39:
        return CW_HIGH_ADDRESS;
    case 0x3a:
    case 0x4b:
        return CW_CALL_ADDRESS;
    default:
        return CW_OTHER_RELOCATION;
    }
}

static bool add_relocation(reader *r, cw_part *part, const uint8_t *record, bool with_addend)
{
    cw_relocation relocation = {.offset = cw_le64(record), .kind = relocation_kind(cw_le32(record + 8))};
    size_t index = cw_le32(record + 12), size = relocation.kind == CW_TEXTURE_HANDLE ? 4 : 8;
    if (index >= r->object->symbols.count || !part->bytes || part->size < size ||
        relocation.offset > part->size - size)
        return cw_fail(r->error, "one of its relocations is damaged");
    cw_symbol *symbol = &r->object->symbols.items[index];
    relocation.symbol = symbol;
    if (with_addend)
        relocation.addend = cw_le64(record + 16);
    else if (relocation.kind == CW_WHOLE_ADDRESS)
        relocation.addend = cw_le64(part->bytes + relocation.offset);
    CW_PUSH(r->arena, part->relocations, relocation);
    if (symbol->address && !symbol->kernel && !symbol->address_taken && !relocation.addend &&
        relocation.kind != CW_CALL_ADDRESS) {
        symbol->address_taken = true;
        CW_PUSH(r->arena, r->object->pointed_to, symbol);
    }
    return true;
}

static int compare_relocations(const void *a, const void *b)
{
    uint64_t first = ((const cw_relocation *)a)->offset, second = ((const cw_relocation *)b)->offset;
    return (first > second) - (first < second);
}

static bool read_relocations(reader *r)
{
    for (size_t i = 1; i < r->sections.count; i++) {
        const cw_elf_section *section = &r->sections.items[i];
        if (section->type != SHT_REL && section->type != SHT_RELA)
            continue;
        if (!section->info || section->info >= r->sections.count)
            return cw_fail(r->error, "one of its relocations is damaged");
        cw_part *part = &r->object->parts.items[section->info];
        size_t size = section->type == SHT_RELA ? 24 : 16;
        for (size_t at = 0; !strstr(part->name, "debug_") && at + size <= section->size; at += size)
            if (!add_relocation(r, part, r->object->parts.items[i].bytes + at, section->type == SHT_RELA))
                return false;
    }
    CW_EACH(part, r->object->parts)
        CW_SORT(part->relocations, compare_relocations);
    return true;
}

static void read_frames(reader *r, cw_attribute attribute)
{
    const cw_part *attributes = cw_map_get(&r->parts, ".nv.info");
    cw_slice value;
    for (uint64_t at = 0; cw_next_attribute(attributes, attribute, &at, &value);) {
        size_t index = cw_attribute_word(value, 0);
        uint32_t size = cw_attribute_word(value, 1);
        if (index >= r->object->symbols.count)
            continue;
        cw_symbol *function = &r->object->symbols.items[index];
        if (size == UINT32_MAX)
            function->unbounded = true;
        else
            function->frame = CW_MAX(function->frame, size);
        if (!function->kernel)
            r->object->largest_frame = CW_MAX(r->object->largest_frame, function->frame);
    }
}

// From sm_90 on, the header of a section no longer has them.
static void read_registers(reader *r)
{
    cw_slice value;
    for (uint64_t at = 0;
         cw_next_attribute(cw_map_get(&r->parts, ".nv.info"), CW_ATTRIBUTE_REGISTERS, &at, &value);) {
        size_t index = cw_attribute_word(value, 0);
        const cw_symbol *function =
            index < r->object->symbols.count ? &r->object->symbols.items[index] : NULL;
        if (function && function->kernel && !function->part->registers)
            r->object->parts.items[function->part - r->object->parts.items].registers =
                CW_MIN(cw_attribute_word(value, 1), 255U);
    }
}

// ABI 8 moved it from the flags to a note, where it follows the name "NVIDIA Corp" and a version.
static int virtual_sm_of(reader *r, const cw_elf_header *header)
{
    if (header->abi_version < NEW_ABI)
        return (int)(header->flags >> 16 & 0xFF);
    const cw_part *note = cw_map_get(&r->parts, ".note.nv.cuinfo");
    note = note ? note : cw_map_get(&r->parts, ".note.nv.cuver");
    return note && note->bytes && note->size >= 28 ? cw_le16(note->bytes + 26) : CW_UNKNOWN;
}

bool cw_object_read(cw_arena *arena, const uint8_t *bytes, size_t size, cw_object *object, cw_error *error)
{
    reader r = {.arena = arena, .object = object, .error = error};
    cw_source source = cw_memory_source(bytes, size);
    cw_image image;
    cw_elf_header header;
    cw_elf_symbols symbols = {0};
    if (size > LARGEST_CUBIN)
        return cw_fail(error, "it is larger than 1 GiB");
    if (!cw_cubin_read_image(&source, &image) || !cw_elf_read_header(&source, &header) || !header.wide ||
        !cw_elf_read_sections(arena, &source, &header, &r.sections) ||
        !cw_elf_read_symbols(arena, &source, &header, r.sections, CW_ELF_SYMTAB, &symbols))
        return cw_fail(error, "it is not a whole 64-bit cubin");
    if (r.sections.count >= MOST_SECTIONS)
        return cw_fail(error, "it has %d sections or more", MOST_SECTIONS);
    if (header.type != LINKED)
        return cw_fail(error, "it is relocatable code, which has not been linked");
    *object = image.sm < CW_HOPPER ? (cw_object){image.sm, .first_parameter = 0x160}
                                   : (cw_object){image.sm, .first_parameter = 0x210, .first_shared = 0x400};
    if (!read_parts(&r, bytes, size) || !read_symbols(&r, symbols, 8 * size) || !read_relocations(&r))
        return false;
    find_companions(&r);
    read_registers(&r);
    read_frames(&r, CW_ATTRIBUTE_FRAME);
    read_frames(&r, CW_ATTRIBUTE_STACK);
    object->virtual_sm = virtual_sm_of(&r, &header);
    return true;
}
