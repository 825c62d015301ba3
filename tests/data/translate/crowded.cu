// With many values alive, ptxas moves what a warp shares to the uniform registers, addresses included.
#include "kernel.cuh"

#define SHARED(rows, size) "r"((u32)__cvta_generic_to_shared(rows) + size * threadIdx.x + size * 256 * slot)

template <int ALIVE, typename Choice> __device__ void crowd(const u32 *in, u32 *out, int n, Choice choose)
{
    __shared__ __align__(16) u32 words[8][256], rows[8][1024];
    const u32 *own = in + in[threadIdx.x] % 99;
    u32 local[8], alive[ALIVE];
    for (int k = 0; k < 8; k++)
        local[k] = own[k];
    for (int k = 0; k < ALIVE; k++)
        alive[k] = own[k + 9];
    for (int round = 0; round < n >> 10; round++) {
        int slot = choose(round);
        u32 value = local[slot];
        local[slot ^ 1] = alive[0];
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::SHARED(words, 4), "l"(own) : "memory");
        asm volatile("cp.async.wait_all;" ::: "memory");
#else
        words[slot][threadIdx.x] = *own;
#endif
#if __CUDA_ARCH__ >= 900
        asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};" ::SHARED(rows, 16), "r"(value)
                     : "memory");
#else
        rows[slot][threadIdx.x] = value;
#endif
        __syncthreads();
        value += words[slot][threadIdx.x ^ 5] + rows[slot][threadIdx.x & 0x9f];
        __syncthreads();
        for (int k = 0; k < ALIVE; k++)
            alive[k] = alive[k] * value + alive[(k + 1) % ALIVE];
    }
    for (int k = 0; k < ALIVE; k++)
        out[k * n + blockIdx.x * 256 + threadIdx.x] = alive[k];
}

#define CROWD(name, alive, slot)                                                                             \
    extern "C" __global__ void name(const u32 *in, u32 *out, int n)                                          \
    {                                                                                                        \
        crowd<alive>(in, out, n, [](int round) { return (slot)&7; });                                        \
    }

CROWD(slot_of_the_block, 24, blockIdx.x)
CROWD(slot_of_the_round, 24, round)
CROWD(slot_of_both, 24, round + blockIdx.x)

// There are more of them than predicate registers, and the whole block shares them.
extern "C" __global__ void many_truths(const u32 *in, u32 *out, int n)
{
    u32 sum = in[threadIdx.x];
    bool truths[12];
    for (int k = 0; k < 12; k++)
        truths[k] = (blockIdx.x * (2 * k + 3) + n) >> k & 1;
#pragma unroll 1
    for (int round = 0; round < n >> 10; round++)
        for (int k = 0; k < 12; k++) {
            sum = sum * 3 + (truths[k] ? round * k : n + k);
            truths[k] ^= truths[(k + 5) % 12] ^ (round > k);
        }
    out[blockIdx.x * 256 + threadIdx.x] = sum;
}
