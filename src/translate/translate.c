#include "translate/translate.h"

#include <string.h>

#include "data/toolkits.h"
#include "translate/kernel.h"
#include "translate/module.h"

enum { FIRST_SOURCE = 70, LAST_SOURCE = 90, LEAST_TARGET = 35, LEAST_VERSION = CW_VERSION(7, 2) };
// In units of about one instruction that is lifted once.
enum { WORK_PER_INSTRUCTION = 200, FREE_WORK = 10000000 };
enum { LARGEST_PTX = 1 << 30 };

bool cw_translatable(const cw_image *image, int sm)
{
    return image->kind == CW_CUBIN && image->codec != CW_SEALED && image->sm >= FIRST_SOURCE &&
           image->sm <= LAST_SOURCE && image->sm < sm;
}

const cw_image *cw_translation_source(const cw_module *module, int sm)
{
    const cw_image *best = NULL;
    CW_EACH(image, module->images)
        if (cw_translatable(image, sm) &&
            (!best || image->sm > best->sm || (image->sm == best->sm && !image->suffix)))
            best = image;
    return best;
}

static bool open_unit(cw_arena *arena, const void *cubin, size_t size, cw_unit *unit, cw_error *error)
{
    const cw_object *object = &unit->object;
    if (!cw_object_read(arena, cubin, size, &unit->object, error))
        return false;
    if (object->sm < FIRST_SOURCE || object->sm > LAST_SOURCE)
        return cw_fail(error, "it is for sm_%d, and only sm_%d to sm_%d can be translated", object->sm,
                       FIRST_SOURCE, LAST_SOURCE);
    unit->forms = cw_forms_for(arena, object->sm);
    unit->code = cw_alloc(arena, object->parts.count * sizeof(cw_code *));
    unit->work_left = FREE_WORK + WORK_PER_INSTRUCTION * (int64_t)object->instruction_count;
    return true;
}

static bool run_passes(cw_kernel *kernel)
{
    bool passed = cw_read_signature(kernel) && cw_find_flow(kernel) && cw_lift(kernel) &&
                  cw_find_whole_warps(kernel) && cw_find_quiet_phases(kernel) && cw_prune(kernel);
    CW_EACH(code, kernel->code)
        kernel->unit->code[(*code)->part - kernel->unit->object.parts.items] = NULL;
    return passed;
}

// Returns whether it is in the PTX.
static bool translate_kernel(cw_arena *arena, cw_kernel *kernel, cw_selection selection, cw_text *ptx,
                             cw_translation *translation)
{
    const char *name = kernel->symbol->name;
    bool hollow = !kernel->refusal && run_passes(kernel) && !selection.keeps_hollow && cw_is_hollow(kernel);
    if (hollow)
        cw_refuse(kernel, "it has no body in the build for sm_%d", kernel->unit->object.sm);
    if (selection.arrangement == CW_APART && kernel->shares_variables)
        cw_refuse(kernel, "it shares variables with its module");
    if (kernel->refusal) {
        CW_PUSH(arena, translation->refused,
                (cw_refusal){cw_strdup(arena, name), cw_strdup(arena, kernel->refusal), hollow});
    } else if (selection.arrangement != CW_FRAME || kernel->shares_variables) {
        cw_emit_kernel(kernel, ptx);
        translation->version = CW_MAX(translation->version, kernel->version);
        return true;
    } else {
        translation->deferred_count++;
    }
    return false;
}

typedef CW_VEC(cw_slice) pieces;

static void keep_piece(cw_text *text, pieces *list, cw_translation *translation)
{
    CW_PUSH(text->arena, *list, (cw_slice){cw_strndup(text->arena, text->data, text->size), text->size});
    translation->size += text->size;
    text->size = 0;
}

// `ptx` and the IR serve one kernel after the other, which spares most of the memory.
static pieces translate_kernels(cw_arena *arena, cw_unit *unit, cw_selection selection, cw_text *ptx,
                                cw_translation *translation)
{
    pieces list = {0};
    cw_ir ir = {.arena = ptx->arena};
    keep_piece(ptx, &list, translation);
    cw_map names = {0};
    CW_EACH(variable, unit->object.variables)
        cw_map_put(ptx->arena, &names, (*variable)->name, *variable);
    CW_EACH(symbol, unit->object.kernels) {
        if (selection.kernels && !cw_map_get(selection.kernels, (*symbol)->name))
            continue;
        cw_arena scratch = {0};
        cw_kernel kernel = {.arena = &scratch,
                            .unit = unit,
                            .ir = ir,
                            .symbol = *symbol,
                            .number = (int)(symbol - unit->object.kernels.items)};
        const char *name = (*symbol)->name;
        bool is_taken = cw_map_get(&names, name);
        if (is_taken)
            cw_refuse(&kernel, "its name is not the only one of its kind");
        else if (translation->size > LARGEST_PTX)
            cw_refuse(&kernel, "its module makes more than 1 GiB of PTX");
        if (!translate_kernel(arena, &kernel, selection, ptx, translation) && selection.stubs && !is_taken &&
            cw_is_ptx_name(name)) {
            cw_emit_stub(&kernel, ptx);
            CW_PUSH(arena, translation->stubs, cw_strdup(arena, name));
        }
        cw_map_put(ptx->arena, &names, name, *symbol);
        keep_piece(ptx, &list, translation);
        ir = kernel.ir;
        cw_arena_free(&scratch);
    }
    return list;
}

// The virtual architecture stays, since host code such as CUB's asks for it to learn how the kernels were
// tuned.
static bool choose_target(const cw_object *object, cw_translation *translation, cw_error *error)
{
    const cw_toolkit *first = cw_first_toolkit_for(object->virtual_sm);
    if (!first || object->virtual_sm > object->sm)
        return cw_fail(error, "it names an unknown virtual architecture");
    if (object->virtual_sm < LEAST_TARGET)
        return cw_fail(error, "it was compiled from PTX for compute_%d, which lacks too many instructions",
                       object->virtual_sm);
    translation->target = object->virtual_sm;
    translation->version = CW_MAX(first->ptx, LEAST_VERSION);
    return true;
}

bool cw_translate(cw_arena *arena, const void *cubin, size_t size, cw_selection selection,
                  cw_translation *translation, cw_error *error)
{
    cw_arena scratch = {0};
    cw_unit unit;
    cw_text ptx = {.arena = &scratch};
    *translation = (cw_translation){0};
    bool whole = open_unit(&scratch, cubin, size, &unit, error) &&
                 choose_target(&unit.object, translation, error) &&
                 cw_emit_module(&unit.object, selection.arrangement == CW_APART, &ptx, error);
    if (whole) {
        pieces list = translate_kernels(arena, &unit, selection, &ptx, translation);
        cw_text_addf(&ptx,
                     "// Translated by cuwhy from machine code for sm_%d.\n.version %d.%d\n.target "
                     "sm_%d\n.address_size 64\n\n",
                     unit.object.sm, CW_MAJOR(translation->version), CW_MINOR(translation->version),
                     translation->target);
        translation->size += ptx.size;
        char *end = cw_alloc(arena, translation->size + 1);
        translation->ptx = end;
        end = cw_put_text(end, ptx.data);
        CW_EACH(piece, list)
            end = (char *)memcpy(end, piece->data, piece->size) + piece->size;
        translation->kernel_count = unit.object.kernels.count;
    }
    cw_arena_free(&scratch);
    return whole;
}

bool cw_translate_list(const void *cubin, size_t size, void (*visit)(void *, const cw_listed_instruction *),
                       void *context, cw_error *error)
{
    cw_arena scratch = {0};
    cw_unit unit = {0};
    bool whole = open_unit(&scratch, cubin, size, &unit, error);
    CW_EACH(part, unit.object.parts) {
        for (uint32_t offset = 0; whole && part->address && offset < part->size;
             offset += CW_INSTRUCTION_SIZE) {
            cw_arena line = {0};
            cw_instruction instruction;
            cw_decode(unit.forms, part->bytes, offset, &instruction);
            const cw_form *form = instruction.form;
            visit(context, &(cw_listed_instruction){part->name + sizeof ".text",
                                                    offset,
                                                    {instruction.bits[0], instruction.bits[1]},
                                                    form ? form->name : NULL,
                                                    form ? cw_instruction_text(&line, &instruction) : NULL});
            cw_arena_free(&line);
        }
    }
    cw_arena_free(&scratch);
    return whole;
}

cw_strings cw_translate_forms(cw_arena *arena)
{
    const cw_forms *forms = cw_forms_for(arena, CW_UNKNOWN);
    cw_strings names = {0};
    for (size_t opcode = 0; opcode < CW_OPCODES; opcode++)
        for (const cw_form *form = forms->by_opcode[opcode]; form; form = form->next)
            CW_PUSH(arena, names, form->name);
    return names;
}
