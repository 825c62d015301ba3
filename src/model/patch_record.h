// What `cuwhy patch` did to a file for one GPU. The copy carries it (docs/internals/patching.md), so later
// releases must keep reading this format.
#ifndef CW_MODEL_PATCH_RECORD_H
#define CW_MODEL_PATCH_RECORD_H

#include "base/version.h"

// The source name of each entry that was added. For a cubin, its compiler's CUDA version follows.
#define CW_PATCH_ENTRY_NAME "cuwhy-patch "
// That of the entry that holds the records, and the most bytes that it may have.
#define CW_PATCH_RECORD_NAME "cuwhy-patch-record"
enum { CW_LARGEST_PATCH_RECORDS = 2 << 20 };

typedef struct {
    const char *version;  // of cuwhy
    const char *original; // its SHA-256
    int sm;
    int modules;           // that got new code
    int translated;        // those of them that had only machine code
    const char *compilers; // NULL if all the new code is PTX
    bool pruned;
    int left_out;       // kernels that are missing from the new code
    int unlisted;       // those of them that were not on the list of `--kernels`
    cw_strings kernels; // the first of the others, mangled
    const char *line;   // as it is stored, without its newline
} cw_patch_record;
typedef CW_VEC(cw_patch_record) cw_patch_records;

struct json_t *cw_patch_record_json(const cw_patch_record *record);
// A comment of PTX, with that in it.
const char *cw_patch_record_line(cw_arena *arena, const cw_patch_record *record);
// Adds those among the lines that are records of a known format.
void cw_patch_records_parse(cw_arena *arena, const char *text, cw_patch_records *records);

#endif
