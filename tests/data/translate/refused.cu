// Kernels that have no exact translation, beside one that has.
#include <cooperative_groups.h>

#include "kernel.cuh"

KERNEL(ordinary)
{
    put(a + b);
}

// Its body is for a newer GPU only.
KERNEL(compiled_out)
{
#if __CUDA_ARCH__ > 2000
    put(a);
#endif
}

KERNEL(grid_barrier)
{
    cooperative_groups::this_grid().sync();
}

KERNEL(surface)
{
    surf2Dwrite(a, B, 0, 0);
}
