// Asynchronous copies from global to shared memory, and the ways to wait for them.
#include <cuda/barrier>
#include <cuda_pipeline.h>

#include "kernel.cuh"

KERNEL(staged_copies)
{
    __shared__ uint4 stages[3][256];
    u32 sum = 0;
    for (int round = 0; round < 8 + (n & 1); round++) {
        __pipeline_memcpy_async(&stages[round % 3][t], (const uint4 *)in + i + 1000 * round, 16);
        __pipeline_commit();
        __pipeline_wait_prior(1);
        __syncthreads();
        if (round)
            sum = 3 * sum + stages[(round - 1) % 3][t ^ 99].z;
    }
    __pipeline_wait_prior(0);
    put(sum);
}

#if __CUDA_ARCH__ >= 800
#define COPY(kind, row, rest, ...)                                                                           \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; cp.async." kind " [%0], [%1], " rest "; }"           \
                 :                                                                                           \
                 : "r"((u32)__cvta_generic_to_shared(&rows[row][t])), "l"(in + 4 * (i + row)), __VA_ARGS__   \
                 : "memory")

KERNEL(sizes_of_copies)
{
    __shared__ uint4 rows[11][256];
    for (auto &row : rows)
        row[t] = {1, 2, 3, 4};
    COPY("ca.shared.global", 0, "4", "n"(0));
    COPY("ca.shared.global.L2::64B", 1, "8", "n"(0));
    COPY("ca.shared.global.L2::256B", 2, "16", "n"(0));
    COPY("cg.shared.global.L2::128B", 3, "16", "n"(0));
    COPY("cg.shared.global", 4, "16, %2", "r"(a & 1 ? 16 : 0));
    COPY("cg.shared.global", 5, "16, %2", "r"(b % 17));
    COPY("ca.shared.global", 6, "8, %2", "r"(c % 9));
    COPY("ca.shared.global", 7, "4, %2", "n"(3));
    COPY("ca.shared.global", 8, "4, p", "r"(d & 1));
    COPY("cg.shared.global", 9, "16, %2", "n"(4));
    if (a & 2)
        COPY("cg.shared.global", 10, "16", "n"(0));
    asm volatile("cp.async.wait_all;" ::: "memory");
    for (auto &row : rows)
        put(row[t].x + 3 * row[t].y, row[t].z + 3 * row[t].w);
}

// The addresses are partly the same for the whole block.
extern "C" __global__ void copies_by_block(const u32 *in, u32 *out, int n)
{
    extern __shared__ uint4 room[];
    u32 sum = 0;
#pragma unroll 1
    for (int round = 0; round < n / 2048; round++) {
        u32 *half = (u32 *)room + (round & 1) * 512;
        __pipeline_memcpy_async(half + threadIdx.x, in + round * n + threadIdx.x, 4);
        __pipeline_memcpy_async(half + 256 + threadIdx.x, (const char *)in + 4 * (threadIdx.x & 63), 4);
        __pipeline_commit();
        __pipeline_wait_prior(0);
        __syncthreads();
        sum = 5 * sum + half[511 - threadIdx.x] + half[threadIdx.x ^ 1];
    }
    out[blockIdx.x * 256 + threadIdx.x] = sum;
}

#pragma nv_diag_suppress static_var_with_dynamic_init
KERNEL(copies_with_a_barrier)
{
    __shared__ uint4 rows[256];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (t == 0)
        init(&barrier, 256);
    __syncthreads();
    for (int round = 0; round < 3 + (n & 1); round++) {
        cuda::memcpy_async(&rows[t].x, in + i + round, cuda::aligned_size_t<4>(4), barrier);
        barrier.arrive_and_wait();
        put(rows[t ^ 200].x);
        barrier.arrive_and_wait();
    }
}

// The warps leave one after the other.
KERNEL(shrinking_barrier)
{
    __shared__ u32 words[256];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (t == 0)
        init(&barrier, 256);
    __syncthreads();
    for (int round = 0; round <= t / 32; round++) {
        words[t] = a + round;
        auto token = barrier.arrive();
        barrier.wait(cuda::std::move(token));
        b = 3 * b + words[255 - t % 32];
        barrier.arrive_and_wait();
    }
    barrier.arrive_and_drop();
    put(b);
}
#endif
