// The program holds a stub for each kernel that waits for its first use. The driver gets the real one.
#ifndef CW_SHIM_FIRST_USE_H
#define CW_SHIM_FIRST_USE_H

#include "shim/call.h"

// Makes any call but a load, follows the handles that it gives, and fills in `doubt` if it fails. Takes no
// lock for a kernel that has been used so before.
int cw_shim_use_kernels(cw_shim_call *call);

#endif
