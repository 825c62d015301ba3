// The list of `run --kernels-used`.
#ifndef CW_SHIM_USED_H
#define CW_SHIM_USED_H

#include <stdbool.h>

bool cw_shim_lists_kernels(void);
// Does nothing unless kernels are listed.
void cw_shim_list_kernel(const char *name);

#endif
