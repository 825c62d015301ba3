#include "translate/module.h"

#include <inttypes.h>

enum { LARGEST_ALIGNMENT = 4096, DEEPEST_POINTERS = 16 };

static const cw_driver_function imports[] = {{"vprintf", 32, {64, 64}},
                                             {"malloc", 64, {64}},
                                             {"free", 0, {64}},
                                             {"__assertfail", 0, {64, 64, 32, 64, 64}}};

const cw_driver_function *cw_driver_function_named(const char *name)
{
    for (size_t i = 0; i < CW_COUNT(imports); i++)
        if (cw_equal(imports[i].name, name))
            return &imports[i];
    return NULL;
}

static void declare_imports(const cw_object *object, cw_text *ptx)
{
    bool declared[CW_COUNT(imports)] = {0};
    CW_EACH(symbol, object->symbols) {
        const cw_driver_function *import =
            symbol->kind == CW_SYMBOL_IMPORT ? cw_driver_function_named(symbol->name) : NULL;
        if (!import || declared[import - imports])
            continue;
        declared[import - imports] = true;
        cw_text_add(ptx, ".extern .func ");
        if (import->result)
            cw_text_addf(ptx, "(.param .b%d result) ", import->result);
        cw_text_add(ptx, import->name);
        for (int i = 0; import->arguments[i]; i++)
            cw_text_addf(ptx, "%s.param .b%d argument%d", i ? ", " : "(", import->arguments[i], i);
        cw_text_add(ptx, ");\n");
    }
}

unsigned cw_alignment(const cw_part *part, uint64_t offset)
{
    uint64_t all = offset | CW_MAX(part->alignment, 1) | LARGEST_ALIGNMENT;
    return (unsigned)(all & -all);
}

void cw_emit_bytes(cw_text *ptx, const uint8_t *bytes, uint64_t size)
{
    while (bytes && size && !bytes[size - 1])
        size--;
    for (uint64_t i = 0; bytes && i < size; i++) {
        char digits[] = {',', (char)('0' + bytes[i] / 100), (char)('0' + bytes[i] / 10 % 10),
                         (char)('0' + bytes[i] % 10)};
        size_t first = bytes[i] >= 100 ? 1 : bytes[i] >= 10 ? 2 : 3;
        cw_text_add(ptx, !i ? " = {" : i % 32 ? "," : ",\n");
        cw_text_add_bytes(ptx, digits + first, sizeof digits - first);
    }
    cw_text_add(ptx, bytes && size ? "};\n" : ";\n");
}

static void add_pointers(const cw_symbol *variable, cw_text *ptx)
{
    for (uint64_t at = variable->offset; at < variable->offset + variable->size; at += 8) {
        const cw_relocation *pointer = cw_relocation_at(variable->part, at, 1);
        cw_text_add(ptx, at == variable->offset ? " = {" : ", ");
        if (pointer && !pointer->symbol->address)
            cw_text_addf(ptx, "generic(%s)+%" PRId64, pointer->symbol->name, (int64_t)pointer->addend);
        else
            cw_text_addf(ptx, "%" PRIu64,
                         pointer ? pointer->symbol->address + pointer->addend
                                 : cw_le64(variable->part->bytes + at));
    }
    cw_text_add(ptx, "};\n");
}

// String literals, the names of functions for assert, and the tables of the mathematical functions.
bool cw_is_private_constant(const cw_symbol *variable)
{
    const char *name = variable->name;
    return variable->kind == CW_SYMBOL_GLOBAL && !variable->managed &&
           !cw_relocation_at(variable->part, variable->offset, variable->size) &&
           (cw_equal(name, "$str") || cw_starts_with(name, "$str$") || cw_starts_with(name, "__unnamed_") ||
            cw_starts_with(name, "__cudart_"));
}

static void define(const cw_symbol *variable, bool visible, cw_text *ptx)
{
    const cw_part *part = variable->part;
    if (variable->kind == CW_SYMBOL_TEXTURE) {
        cw_text_addf(ptx, ".visible .global .texref %s;\n", variable->name);
        return;
    }
    bool pointers = cw_relocation_at(part, variable->offset, variable->size);
    const char *space = variable->kind == CW_SYMBOL_CONSTANT ? ".const"
                        : variable->managed                  ? ".global .attribute(.managed)"
                                                             : ".global";
    cw_text_addf(ptx, "%s%s .align %u .%s %s[%" PRIu64 "]", visible ? ".visible " : "", space,
                 CW_MAX(cw_alignment(part, variable->offset), pointers ? 8U : 1U), pointers ? "u64" : "b8",
                 variable->name, CW_MAX(variable->size / (pointers ? 8 : 1), 1));
    if (pointers)
        add_pointers(variable, ptx);
    else
        cw_emit_bytes(ptx, part->bytes ? part->bytes + variable->offset : NULL, variable->size);
}

// Whether all that it points to is defined by now, and by a kind of pointer that PTX has.
static bool can_define(const cw_object *object, const cw_symbol *variable, const bool *defined)
{
    uint64_t at = variable->offset, end = at + variable->size;
    for (const cw_relocation *pointer;
         variable->kind != CW_SYMBOL_TEXTURE && (pointer = cw_relocation_at(variable->part, at, end - at));
         at = pointer->offset + 8) {
        const cw_symbol *target = pointer->symbol;
        bool known = target->address
                         ? !target->kernel
                         : defined[target - object->symbols.items] && target->kind != CW_SYMBOL_TEXTURE;
        if (!known || pointer->kind != CW_WHOLE_ADDRESS || (pointer->offset - variable->offset) % 8 ||
            variable->size % 8)
            return false;
    }
    return true;
}

// Variables that overlap would come apart.
static bool check_sizes(const cw_object *object, cw_arena *arena, cw_error *error)
{
    uint64_t *used = cw_alloc(arena, object->parts.count * sizeof *used);
    CW_EACH(item, object->variables) {
        const cw_symbol *variable = *item;
        if (variable->kind != CW_SYMBOL_TEXTURE &&
            (used[variable->part - object->parts.items] += variable->size) > variable->part->size)
            return cw_fail(error, "its variables overlap");
    }
    return true;
}

bool cw_emit_module(const cw_object *object, bool only_private, cw_text *ptx, cw_error *error)
{
    if (!check_sizes(object, ptx->arena, error))
        return false;
    cw_text_add(ptx, ".extern .shared .align 16 .b8 $$dynamic[];\n");
    // Loops are unrolled already, as far as their author and the first compiler wanted.
    cw_text_add(ptx, ".pragma \"nounroll\";\n");
    declare_imports(object, ptx);
    bool *defined = cw_alloc(ptx->arena, object->symbols.count);
    const cw_symbol *left = NULL;
    for (int round = 0; round == 0 || (left && round < DEEPEST_POINTERS); round++) {
        left = NULL;
        CW_EACH(variable, object->variables) {
            bool *done = &defined[*variable - object->symbols.items];
            if (*done || (only_private && !cw_is_private_constant(*variable)))
                continue;
            *done = can_define(object, *variable, defined);
            if (*done)
                define(*variable, !only_private, ptx);
            else
                left = *variable;
        }
    }
    return !left ||
           cw_fail(error, "its variable %.200s holds an address that PTX cannot express", left->name);
}
