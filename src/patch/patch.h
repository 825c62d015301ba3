// `cuwhy patch`: repaired copies of files, wheels and folders (docs/patch.md).
#ifndef CW_PATCH_PATCH_H
#define CW_PATCH_PATCH_H

#include "model/finding.h"
#include "scan/scan.h"

typedef struct {
    cw_strings paths;
    const char *output;  // may be NULL in a dry run
    const char *kernels; // a file that names the only kernels to translate; NULL for all
    bool prune, dry_run, overwrite;
    cw_scan_options scan; // for its progress, which then also follows the compiling
} cw_patch_order;

typedef struct {
    cw_report report;
    cw_strings written; // or, in a dry run, what would be
    cw_exit_status status;
} cw_patch_result;

// The case has its machines. False, with nothing written, if the order is wrong or a file cannot be read or
// written. Code that cannot be repaired is a finding.
bool cw_patch(cw_case *facts, const cw_patch_order *order, cw_patch_result *result, cw_error *error);

#endif
