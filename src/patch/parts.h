// What the parts of `patch` share. A function that returns false has filled in the patcher's error.
#ifndef CW_PATCH_PARTS_H
#define CW_PATCH_PARTS_H

#include "check/check.h"
#include "data/old_libraries.h"
#include "format/write/edit.h"
#include "os/draft.h"
#include "patch/patch.h"
#include "repair/repair.h"

typedef struct {
    const cw_machine *machine; // of those with such a GPU, the one with the oldest driver
    const cw_gpu *gpu;
    cw_repair_setting setting;
} cw_patch_target;
// One for each compute capability, the newest first.
typedef CW_VEC(const cw_patch_target *) cw_patch_targets;

// The kernels of a translated module that are on the list of `--kernels`, and the others, which it lacks.
typedef struct {
    int sm;
    size_t listed, unlisted;
} cw_list_tally;
typedef CW_VEC(cw_list_tally) cw_list_tallies;

typedef struct {
    const cw_artifact *artifact;
    const char *name;         // within its wheel or folder
    cw_patch_targets failing; // the GPUs that it needs new code for
    // What came of it.
    const char *refusal; // of the file as a whole
    cw_repair_outcomes outcomes;
    cw_list_tallies tallies;
    uint64_t pruned; // bytes
    bool changed, signature_lost;
    cw_old_libraries mentions; // that it may load by name, and that are too old for one of those GPUs
    cw_draft copy;
} cw_patch_file;

typedef enum { CW_INPUT_FILE, CW_INPUT_WHEEL, CW_INPUT_FOLDER } cw_patch_input_kind;

typedef struct {
    cw_patch_input_kind kind;
    const char *path, *destination;
    CW_VEC(cw_patch_file *) files;
    bool changed;
    // Of a wheel. A stem is "NAME-VERSION", as in the name of its dist-info.
    const char *stem, *new_stem, *file_name;
    bool signature_lost;
    cw_draft copy;
} cw_patch_input;

typedef struct {
    cw_arena *arena;
    const cw_patch_order *order;
    cw_error *error;
    cw_patch_targets targets;
    CW_VEC(cw_patch_input) inputs;
    CW_VEC(cw_patch_file *) files; // also those that lie in no input
    const char *workshop;          // the folder for drafts
    cw_map listed;                 // the names in the order's `kernels`
    cw_progress progress;
    double next_progress;
} cw_patcher;

// workshop.c

// As in os/draft.h, with the error worded.
bool cw_workshop_open(const cw_patcher *patcher, cw_draft *draft);
bool cw_workshop_write(const cw_patcher *patcher, cw_draft *draft, uint64_t offset, const void *bytes,
                       size_t size);
void cw_patch_advance(cw_patcher *patcher, uint64_t bytes);

// kernel_list.c

typedef struct {
    cw_map listed;
    size_t unlisted;
} cw_kernel_choice;

bool cw_read_kernel_list(cw_patcher *patcher);
// Among the kernels of the image that would be translated for the GPU. Zeroed if there is no list. Any thread
// may call this.
cw_kernel_choice cw_choose_kernels(cw_arena *arena, const cw_patcher *patcher, const cw_repair_input *input,
                                   int sm);
// Adds the file's numbers for the GPU to `sum`.
void cw_count_listed(const cw_patch_file *file, int sm, cw_list_tally *sum);
// Refuses a list that would leave out every kernel.
bool cw_kernel_list_is_of_use(const cw_patcher *patcher);

// module.c

typedef struct {
    bool *kept;    // for each of its entries
    cw_text added; // further entries
    size_t added_count;
    uint64_t pruned;
    cw_repair_outcomes outcomes;
    cw_list_tallies tallies;
} cw_module_change;

// Any thread may call this.
cw_module_change cw_patch_module(cw_arena *arena, const cw_patcher *patcher, const cw_patch_file *file,
                                 const cw_repair_module *module);

// compile.c

typedef struct {
    uint64_t offset, size;
} cw_range;
typedef CW_VEC(cw_range) cw_ranges;

typedef struct {
    cw_range original; // in the file
    bool linked;
    const char *library; // of NVIDIA's, from which it is linked in; may be NULL
    cw_ranges kept;
    cw_range added; // in the spool
    size_t added_count;
    uint64_t new_offset;
} cw_patch_container;
typedef CW_VEC(cw_patch_container) cw_patch_containers;

// Decides on every container, on all processors, and fills in what came of the file. New entries go to the
// spool, unless this is a dry run. `link_inputs` are the containers that the linked ones were made from.
bool cw_patch_compile(cw_patcher *patcher, cw_patch_file *file, const cw_file *original,
                      cw_patch_containers containers, cw_ranges link_inputs, cw_draft *spool);

// vendor.c

// For each of the file's modules, the library of NVIDIA's that it is linked in from, or NULL.
const char **cw_find_vendor_modules(cw_arena *arena, const cw_source *file, cw_modules modules);

// file.c

// Makes the file's copy, and reads it back.
bool cw_patch_binary(cw_patcher *patcher, cw_patch_file *file, cw_file *original);

// wheel.c

// Finds the stems, and the name that the copy must have.
bool cw_wheel_name(cw_patcher *patcher, cw_patch_input *wheel, const char *given_name);
// Patches its files, and makes its copy if one has changed.
bool cw_patch_wheel(cw_patcher *patcher, cw_patch_input *wheel);

// output.c

// Sets each destination and the workshop, and refuses to overwrite.
bool cw_plan_output(cw_patcher *patcher);
bool cw_publish(cw_patcher *patcher);

// summary.c

// Turns the report on the originals into one on the copies.
void cw_report_patches(const cw_patcher *patcher, cw_report *report);

#endif
