// `run --fix --as-built`: which compute capability a file of the program is told.
#ifndef CW_FIX_CAPABILITY_H
#define CW_FIX_CAPABILITY_H

#include "model/machine.h"

// The architecture from which the code is translated that `asker` is likely to launch on the GPU, or 0 if it
// should hear the truth. `objects` are the files that its process has loaded.
int cw_capability_as_built(cw_arena *arena, const char *asker, cw_strings objects, int sm,
                           const cw_driver *driver);

#endif
