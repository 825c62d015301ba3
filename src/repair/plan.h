// Which PTX a repair starts from, and what it is turned into. `check` and `run --fix` both ask here.
#ifndef CW_REPAIR_PLAN_H
#define CW_REPAIR_PLAN_H

#include "engine/fit.h"

#define CW_NOTHING_TO_START_FROM                                                                             \
    "it has no PTX, and only machine code for sm_70 to sm_90 can be translated, for a newer GPU"
#define CW_NVIDIAS_OWN "it is one of NVIDIA's own libraries, which cuwhy neither translates nor rewrites"

// Whether the driver would refuse the module with error 209 or 222.
bool cw_repair_is_needed(const cw_module *module, int sm, const cw_driver *driver);
// The PTX that is nearest to the GPU; NULL if the module has none that can be read.
const cw_image *cw_repair_source(const cw_module *module, int sm);
// The target and version under which a compiler of this CUDA version can take the PTX for the GPU.
cw_image cw_repair_target(const cw_image *source, int sm, int compiler);
// Whether code for this target may count on threads of a warp running independently, which the GPU lacks.
bool cw_repair_crosses_scheduling(int source_sm, int sm);

#endif
