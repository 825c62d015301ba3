// 8-bit floats, and the other conversions and products that need PTX 8.
#include "kernel.cuh"

#define RESULT(code)                                                                                         \
    {                                                                                                        \
        u32 result;                                                                                          \
        asm("{ .reg .b16 w, x; mov.b32 {w, x}, %3; " code "; }"                                              \
            : "=r"(result)                                                                                   \
            : "f"(x), "f"(y), "r"(c), "r"(d));                                                               \
        put(result);                                                                                         \
    }

KERNEL(eight_bit_floats)
{
    put(a);
#if __CUDA_ARCH__ >= 890
    RESULT("cvt.rn.satfinite.e4m3x2.f32 w, %1, %2; mov.b32 %0, {w, x}")
    RESULT("cvt.rn.satfinite.relu.e5m2x2.f32 w, %1, %2; cvt.rn.satfinite.e5m2x2.f32 x, %2, %1; mov.b32 %0, "
           "{x, w}")
    RESULT(
        "cvt.rn.satfinite.e4m3x2.f16x2 w, %4; cvt.rn.satfinite.relu.e5m2x2.f16x2 x, %3; mov.b32 %0, {w, x}")
    RESULT("cvt.rn.f16x2.e4m3x2 %0, w")
    RESULT("cvt.rn.relu.f16x2.e5m2x2 %0, x")
    RESULT("cvt.rn.satfinite.bf16x2.f32 %0, %1, %2")
    RESULT("cvt.rz.relu.satfinite.f16x2.f32 %0, %1, %2")
    float sum[4] = {1, 2, 3, 4};
    asm volatile("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
                 "{%7, %5}, {%0, %1, %2, %3};"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                 : "r"(a & 0xbfbfbfbf), "r"(b & 0xbfbfbfbf), "r"(c & 0xbfbfbfbf), "r"(d & 0xbfbfbfbf));
    put(sum[0], sum[1], sum[2], sum[3]);
#endif
#if __CUDA_ARCH__ >= 900
    RESULT("add.s16x2 %0, %3, %4")
    RESULT("max.relu.s16x2 %0, %3, %4")
    RESULT("min.u16x2 %0, %3, %4; min.u16x2 %0, %0, %3")
    RESULT("add.s16x2 %0, %3, %4; min.s16x2 %0, %0, %3")
    double products[4] = {1, 2, 3, 4}, left = 1.0 / (a | 1), right = 0.3 * b;
    asm volatile(
        "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%5}, {%0, %1, %2, %3};"
        "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %5, %4}, {%5, %4}, {%0, "
        "%1, %2, %3};"
        : "+d"(products[0]), "+d"(products[1]), "+d"(products[2]), "+d"(products[3])
        : "d"(left), "d"(right));
    put(products[0], products[1], products[2], products[3]);
#endif
}
