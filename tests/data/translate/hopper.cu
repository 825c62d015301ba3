// What came with sm_90: clusters, copies in bulk, barriers that count bytes, and atomics on vectors.
#include <cooperative_groups.h>

#include "kernel.cuh"

struct alignas(64) Map {
    char opaque[128];
};

// The launcher gives kernels of such a name a map of `in` and one of `out`, as rows of 64 words in tiles of
// 16 by 16.
#define MAPPED(name)                                                                                         \
    extern "C" __global__ void mapped_##name(const __grid_constant__ Map from,                               \
                                             const __grid_constant__ Map to, const u32 *in, u32 *out, int n)

MAPPED(parameter_address)
{
    const unsigned char *volatile bytes = (const unsigned char *)&to;
    out[blockIdx.x * 256 + threadIdx.x] = bytes[threadIdx.x % 128];
}

#if __CUDA_ARCH__ >= 900
#define SHARED(place) "r"((u32)__cvta_generic_to_shared(place))
#define BYTES ".shared::cluster.global.mbarrier::complete_tx::bytes"

__device__ bool is_elected()
{
    u32 elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

__device__ void start(u64 *barrier, u32 count)
{
    if (threadIdx.x == 0)
        asm volatile("mbarrier.init.shared.b64 [%0], %1; fence.proxy.async;" ::SHARED(barrier), "r"(count)
                     : "memory");
    __syncthreads();
}

__device__ void expect(u64 *barrier, u32 bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::SHARED(barrier), "r"(bytes)
                 : "memory");
}

__device__ void wait(u64 *barrier, u32 parity)
{
    for (u32 over = 0; !over;)
        asm volatile(
            "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2, 1000; selp.u32 %0, 1, 0, p; }"
            : "=r"(over)
            : SHARED(barrier), "r"(parity)
            : "memory");
}

// One thread of each warp copies, then three threads of one warp do.
KERNEL(bulk_copies)
{
    __shared__ __align__(16) u32 words[256];
    __shared__ u64 barrier;
    start(&barrier, 8);
    if (is_elected()) {
        expect(&barrier, 128);
        asm volatile("cp.async.bulk" BYTES " [%0], [%1], 128, [%2];" ::SHARED(words + (t & ~31)),
                     "l"(in + 3 * (i & ~31)), SHARED(&barrier)
                     : "memory");
    }
    wait(&barrier, 0);
    put(words[255 - t]);
    __syncthreads();
    if (t >= 5 && t < 8) {
        asm volatile(
            "mbarrier.expect_tx.shared.b64 [%0], 80; mbarrier.complete_tx.shared.b64 [%0], 16;" ::SHARED(
                &barrier)
            : "memory");
        asm volatile("cp.async.bulk" BYTES " [%0], [%1], 64, [%2];" ::SHARED(words + 16 * t),
                     "l"(in + (a & 0xfff0)), SHARED(&barrier)
                     : "memory");
        asm volatile("mbarrier.arrive.shared.b64 _, [%0], %1;" ::SHARED(&barrier), "r"(t == 5 ? 2 : 3)
                     : "memory");
    }
    wait(&barrier, 1);
    words[t] += b;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (t == 33) {
        asm volatile(
            "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(scratch() + 256 * blockIdx.x),
            SHARED(words), "r"(n / 8)
            : "memory");
        asm volatile(
            "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; mbarrier.inval.shared.b64 [%0];" ::
                SHARED(&barrier)
            : "memory");
    }
    __syncthreads();
    words[t] = 0;
}

MAPPED(tiles)
{
    __shared__ __align__(128) u32 tile[256];
    __shared__ u64 barrier;
    start(&barrier, 1);
    if (threadIdx.x < 32 && is_elected()) {
        asm volatile("prefetch.tensormap [%0];" ::"l"(&to));
        expect(&barrier, 1024);
        asm volatile("cp.async.bulk.tensor.2d" BYTES " [%0], [%1, {52, %3}], [%2];" ::SHARED(tile),
                     "l"(&from), SHARED(&barrier), "r"(blockIdx.x * 5)
                     : "memory");
    }
    wait(&barrier, 0);
    tile[threadIdx.x] += threadIdx.x;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {16, %2}], [%1];" ::"l"(&to),
                     SHARED(tile), "r"(blockIdx.x * 16)
                     : "memory");
        asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
    }
}

extern "C" __global__ void __cluster_dims__(2)
    mapped_multicast(const __grid_constant__ Map from, const __grid_constant__ Map to, const u32 *in,
                     u32 *out, int n)
{
    __shared__ __align__(128) u32 tiles[2][256];
    __shared__ u64 barrier;
    start(&barrier, 1);
    cooperative_groups::this_cluster().sync();
    if (threadIdx.x == 0) {
        expect(&barrier, 2048);
        if (blockIdx.x & 1)
            asm volatile("cp.async.bulk.tensor.2d" BYTES
                         ".multicast::cluster [%0], [%1, {4, %3}], [%2], 3;" ::SHARED(tiles[0]),
                         "l"(&from), SHARED(&barrier), "r"(blockIdx.x)
                         : "memory");
        else
            asm volatile("cp.async.bulk" BYTES
                         ".multicast::cluster [%0], [%1], 1024, [%2], 3;" ::SHARED(tiles[1]),
                         "l"(in + 64 * blockIdx.x), SHARED(&barrier)
                         : "memory");
    }
    wait(&barrier, 0);
    out[blockIdx.x * 256 + threadIdx.x] = tiles[0][threadIdx.x] + 3 * tiles[1][threadIdx.x];
    cooperative_groups::this_cluster().sync();
}

extern "C" __global__ void __cluster_dims__(4) clusters(const u32 *in, u32 *out, int n)
{
    __shared__ u32 words[256], sum;
    __shared__ u64 barrier;
    Thread my(in, out, n);
    auto cluster = cooperative_groups::this_cluster();
    u32 rank = cluster.block_rank(), explicitly;
    asm("{ .reg .pred p; mov.pred p, %%is_explicit_cluster; selp.u32 %0, 5, 7, p; }" : "=r"(explicitly));
    my.put(rank, cluster.num_blocks(), cluster.block_index().x, cluster.dim_blocks().x,
           cluster.dim_blocks().z, __clusterIdx().x, __clusterIdx().y, __clusterGridDimInClusters().x,
           __clusterGridDimInClusters().z, explicitly);
    words[my.t] = my.a, sum = 0;
    start(&barrier, 256);
    cluster.sync();
    u32 *other = cluster.map_shared_rank(words, (rank + 1) % 4);
    my.put(other[my.t ^ 7], __isClusterShared(other), __isShared(other));
    atomicAdd(cluster.map_shared_rank(&sum, my.b % 4), my.c);
    asm volatile("{ .reg .b32 far; mapa.shared::cluster.u32 far, %0, %1; "
                 "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [far]; }" ::SHARED(&barrier),
                 "r"(3 - rank)
                 : "memory");
    wait(&barrier, 0);
    cluster.sync();
    my.put(sum);
}

KERNEL(elections)
{
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
    u32 mask = __ballot_sync(~0u, a & 1), lane = 99;
    if (a & 1)
        asm volatile("{ .reg .pred p; elect.sync %0|p, %1; @p add.u32 %0, %0, 64; }"
                     : "=r"(lane)
                     : "r"(mask));
    put(lane);
}

KERNEL(vector_atomics)
{
    u32 *own = scratch() + 16 * i;
    float4 *floats = (float4 *)own;
    atomicAdd(floats, make_float4(t, 1, 2, 3)), atomicAdd((float2 *)own + 1, make_float2(0.5f, a & 255));
    put(atomicAdd(floats, make_float4(1, b & 63, 3, 4)));
    u32 old[2], halves = a & 0xbfffbfff, more = b & 0xbfffbfff;
    asm volatile(
        "red.global.add.noftz.bf16x2 [%0], %1; red.global.v2.f16x2.add.noftz [%0+8], {%1, %2};" ::"l"(own +
                                                                                                      4),
        "r"(halves), "r"(more)
        : "memory");
    asm volatile("atom.global.v2.f16x2.max.noftz {%0, %1}, [%2], {%4, %3};"
                 : "=r"(old[0]), "=r"(old[1])
                 : "l"(own + 6), "r"(halves), "r"(more)
                 : "memory");
    put(old[0], old[1]);
}
#endif
