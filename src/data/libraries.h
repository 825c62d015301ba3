// NVIDIA's CUDA libraries by file name: data/libraries.tsv.
#ifndef CW_DATA_LIBRARIES_H
#define CW_DATA_LIBRARIES_H

#include "base/str.h"

typedef struct {
    char stem[32];     // "cublaslt" for libcublasLt.so.12 and cublasLt64_12.dll
    int number, minor; // in the file's name; -1 if there is none
    cw_slice pip, conda, numbers, releases;
    bool optional;
} cw_library_info;

// Whether this is the name of one. `info` may be NULL.
bool cw_cuda_library(const char *name, cw_library_info *info);
// The same for a file, by the last part of its path. False for NULL.
bool cw_is_cuda_library_file(const char *path);
// The CUDA major versions that have this file, the commonest first; none if its name does not tell.
cw_strings cw_library_majors(cw_arena *arena, const cw_library_info *library);
// The releases of its package that hold this file and run on `sm` (0 for any), as "==8.*"; "" for all.
const char *cw_library_releases(cw_arena *arena, const cw_library_info *library, int sm);
// The requirement for NVIDIA's wheel with this file, for a CUDA major version from 11 on, or NULL.
const char *cw_library_wheel(cw_arena *arena, const cw_library_info *library, int major, int sm);
// Whether the name is that of a library that comes with the driver, and never with a program.
bool cw_comes_with_driver(const char *name);
// The library that these mangled kernel names show a module to be from (data/vendor_kernels.tsv), or NULL.
const char *cw_library_of_kernels(cw_arena *arena, cw_strings kernels);

#endif
