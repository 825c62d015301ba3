// `run --fix --as-built`: tells the program's own code the compute capability that it was built for.
#ifndef CW_SHIM_AS_BUILT_H
#define CW_SHIM_AS_BUILT_H

#include "shim/call.h"

// Makes a call of role CW_CALL_CAPABILITY, and changes its answer as `cuwhy repair` says for the caller's
// file.
int cw_shim_ask_capability(const cw_shim_api *api, cw_shim_function real, const cw_word *words,
                           const void *caller);

#endif
