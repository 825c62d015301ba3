// The one place where a call can be changed on its way to the driver.
#ifndef CW_SHIM_REPAIR_HOOK_H
#define CW_SHIM_REPAIR_HOOK_H

#include "shim/call.h"

// Makes the call: under `cuwhy run --fix` with its image repaired or its stub replaced, and otherwise as it
// is. Returns the result for the program. The shim's lock must not be held.
int cw_shim_forward(cw_shim_call *call);

#endif
