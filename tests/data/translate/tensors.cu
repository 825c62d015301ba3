// Tensor cores, and the loads that feed them.
#include <mma.h>

#include "kernel.cuh"

#define FOUR(kind, v) kind(v[0]), kind(v[1]), kind(v[2]), kind(v[3])
#define D2 "{%0, %1}"
#define D4 "{%0, %1, %2, %3}"
#define A1 "{%4}"
#define A2 "{%4, %5}"
#define A4 "{%4, %5, %6, %7}"
#define B1 "{%8}"
#define B2 "{%8, %9}"
#define B4 "{%8, %9, %10, %11}"

// Any bits but infinities and NaNs, with exponents close enough for the sums to round.
#define FRAGMENTS(mask, ones)                                                                                \
    u32 left[4], right[4];                                                                                   \
    for (int k = 0; k < 4; k++) {                                                                            \
        left[k] = (in[4 * i + k] * 0x9e3779b1 + i & mask) | ones;                                            \
        right[k] = ((in[4 * i + k] + i) * 0x85ebca6b & mask) | ones;                                         \
    }
#define HALVES FRAGMENTS(0x8fff8fff, 0x30003000)
#define BFLOATS FRAGMENTS(0x81ff81ff, 0x3e003e00)
#define INTEGERS FRAGMENTS(~0u, 0)

// Twice, so that one starts from zero and the other from a sum.
#define PRODUCT(type, letter, operation, D, A, B, more)                                                      \
    {                                                                                                        \
        type sum[4] = {};                                                                                    \
        for (int k = 0; k < 2; k++)                                                                          \
            asm volatile(operation " " D ", " A ", " B ", " D more ";"                                       \
                         : FOUR("+" letter, sum)                                                             \
                         : FOUR("r", left), FOUR("r", right), "r"(t & 1 ? 0x4e84d9c4 : 0xe4dc9448));         \
        put(*(u32 *)&sum[0] + 3 * *(u32 *)&sum[1] + 5 * *(u32 *)&sum[2] + 7 * *(u32 *)&sum[3]);              \
    }
#define MMA(shape, types) "mma.sync.aligned." shape ".row.col." types
#define FLOATS(shape, types, A, B) PRODUCT(float, "f", MMA(shape, "f32." types ".f32"), D4, A, B, "")
#define WORDS(shape, types, D, A, B) PRODUCT(u32, "r", MMA(shape, types), D, A, B, "")
#define SPARSE(type, letter, shape, types, D, A, B, selector)                                                \
    PRODUCT(type, letter, "mma.sp.sync.aligned." shape ".row.col." types, D, A, B, ", %12, " selector)

KERNEL(small_products){
    {HALVES FLOATS("m16n8k8", "f16.f16", A2, B1)
         WORDS("m16n8k8", "f16.f16.f16.f16", D2, A2, B1)} INTEGERS WORDS("m8n8k16", "s32.s8.u8.s32", D2, A1,
                                                                         B1)
        WORDS("m8n8k16", "satfinite.s32.u8.s8.s32", D2, A1, B1) WORDS("m8n8k32", "s32.s4.u4.s32", D2, A1, B1)
            WORDS("m8n8k32", "satfinite.s32.u4.s4.s32", D2, A1, B1)
                WORDS("m8n8k128", "s32.b1.b1.s32.xor.popc", D2, A1, B1)}

#if __CUDA_ARCH__ >= 800
KERNEL(float_products)
{
    {HALVES FLOATS("m16n8k16", "f16.f16", A4, B2) WORDS("m16n8k16", "f16.f16.f16.f16", D2, A4, B2)
         SPARSE(float, "f", "m16n8k16", "f32.f16.f16.f32", D4, A2, B2, "3")
             SPARSE(float, "f", "m16n8k32", "f32.f16.f16.f32", D4, A4, B4, "1")
                 SPARSE(u32, "r", "m16n8k32", "f16.f16.f16.f16", D2, A4, B4,
                        "0")} BFLOATS FLOATS("m16n8k8", "bf16.bf16", A2, B1)
        FLOATS("m16n8k16", "bf16.bf16", A4, B2) FLOATS("m16n8k4", "tf32.tf32", A2, B1)
            FLOATS("m16n8k8", "tf32.tf32", A4, B2)
                SPARSE(float, "f", "m16n8k16", "f32.bf16.bf16.f32", D4, A2, B2, "2")
                    SPARSE(float, "f", "m16n8k32", "f32.bf16.bf16.f32", D4, A4, B4,
                           "0") double sum[2] = {1, 0.1 * t};
    asm volatile(MMA("m8n8k4", "f64.f64.f64.f64") " {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sum[0]), "+d"(sum[1])
                 : "d"(1.0 / (a | 1)), "d"(0.3 * b));
    put(sum[0], sum[1]);
}

// A pair of tf32 is chosen as a whole.
KERNEL(sparse_tf32_products)
{
    BFLOATS
    float sum[4] = {};
    u32 pattern = t & 1 ? 0x4ee44e4e : 0xe44e4ee4;
    asm volatile(
        "mma.sp.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 " D4 ", " A2 ", " B2 ", " D4 ", %12, 1;"
        "mma.sp.sync.aligned.m16n8k16.row.col.f32.tf32.tf32.f32 " D4 ", " A4 ", " B4 ", " D4 ", %12, 1;"
        : FOUR("+f", sum)
        : FOUR("r", left), FOUR("r", right), "r"(pattern));
    put(sum[0], sum[1], sum[2], sum[3]);
}

KERNEL(integer_products){
    INTEGERS WORDS("m16n8k16", "s32.s8.s8.s32", D4, A2, B1)
        WORDS("m16n8k32", "satfinite.s32.u8.s8.s32", D4, A4, B2)
            WORDS("m16n8k32", "s32.u4.u4.s32", D4, A2, B1) WORDS("m16n8k64", "s32.s4.u4.s32", D4, A4, B2)
                WORDS("m8n8k128", "s32.b1.b1.s32.and.popc", D2, A1, B1)
                    WORDS("m16n8k128", "s32.b1.b1.s32.xor.popc", D4, A2, B1)
                        WORDS("m16n8k256", "s32.b1.b1.s32.and.popc", D4, A4, B2)
                            SPARSE(u32, "r", "m16n8k32", "s32.u8.s8.s32", D4, A2, B2, "1")
                                SPARSE(u32, "r", "m16n8k64", "satfinite.s32.s8.s8.s32", D4, A4, B4, "0")}
#endif

KERNEL(matrix_loads)
{
    __shared__ uint4 rows[2][256];
    rows[0][t] = {a, b, c, d};
    rows[1][t] = {~d, c + t, b ^ t, a - t};
    __syncthreads();
    u32 row = __cvta_generic_to_shared(&rows[blockIdx.x & 1][t ^ 37]), v[4] = {};
#define LOAD(how, D)                                                                                         \
    asm volatile("ldmatrix.sync.aligned.m8n8" how ".shared.b16 " D ", [%4];" : FOUR("+r", v) : "r"(row));    \
    put(v[0], v[1], v[2], v[3]);
    LOAD(".x1", "{%0}")
    LOAD(".x2", D2)
    LOAD(".x4", D4)
    LOAD(".x1.trans", "{%0}")
    LOAD(".x2.trans", D2)
    LOAD(".x4.trans", D4)
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(v[0]) : "r"(a));
    put(v[0]);
#if __CUDA_ARCH__ >= 900
    __syncthreads();
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%4], " D4 ";" ::FOUR("r", v), "r"(row)
                 : "memory");
    __syncwarp();
    asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%1], {%0};" ::"r"(b), "r"(row) : "memory");
    __syncthreads();
    put(rows[0][t].x, rows[0][t].w, rows[1][t].y);
#endif
}

// A warp writes a tile, and reads it back with no barrier for the block. The sums are exact, however an old
// GPU cuts the product into steps.
KERNEL(warp_product)
{
    using namespace nvcuda::wmma;
    __shared__ __align__(32) __half tiles[8][2][256];
    __shared__ __align__(32) float sums[8][256];
    fragment<matrix_a, 16, 16, 16, __half, row_major> left;
    fragment<matrix_b, 16, 16, 16, __half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    for (int round = 0; round < 2 + (n & 1); round++) {
        for (int k = 0; k < 16; k++)
            tiles[t / 32][k / 8][k % 8 * 32 + t % 32] = (int)((a + round * b) >> 2 * k & 7) - 3;
        __syncwarp();
        load_matrix_sync(left, tiles[t / 32][0], 16);
        load_matrix_sync(right, tiles[t / 32][1], 16);
        mma_sync(sum, left, right, sum);
        __syncwarp();
    }
    store_matrix_sync(sums[t / 32], sum, 16, mem_col_major);
    __syncwarp();
    put(sums[t / 32][t % 32], sums[t / 32][255 - t % 32]);
}
