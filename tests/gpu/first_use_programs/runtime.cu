// Uses each kernel of one large module for the first time in another way, and prints "NAME ok" for each way.
// With an argument, it plays host code that picks by the GPU: "hollow", "assert", "trap" or "shared".
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include <thread>
#include <vector>

__device__ int total;
__constant__ int step;

__global__ void add_step()
{
    total += step;
}

__global__ void read_total(int *out)
{
    *out = total;
}

template <int N> __global__ void store(int *out, int value)
{
    extern __shared__ int cells[];
    if (value < 0)
        ((volatile int *)cells)[-value] = 1;
    *out = N + value;
}

// There are so many of these that the module is not translated whole.
template <int N> __global__ void ballast(float *out)
{
    float x = *out;
#pragma unroll
    for (int i = 0; i < 400; i++)
        x = x * x + N + i;
    *out = x;
}

template <int N> void keep_ballast(std::vector<void *> &kernels)
{
    kernels.push_back((void *)ballast<N>);
    keep_ballast<N - 1>(kernels);
}

template <> void keep_ballast<0>(std::vector<void *> &)
{
}

__global__ void hollow(int *out)
{
#if __CUDA_ARCH__ >= 900
    *out = 90;
#endif
}

__global__ void insists(int *out, bool traps)
{
#if __CUDA_ARCH__ < 900
    if (traps)
        __trap();
    assert(!"this needs sm_90");
#endif
    *out = 90;
}

static int *result;

static int fetch()
{
    int value = -1;
    cudaDeviceSynchronize();
    cudaMemcpy(&value, result, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

static void check(const char *name, bool good)
{
    cudaError_t error = cudaGetLastError();
    printf("%s %s\n", name, error ? cudaGetErrorName(error) : good ? "ok" : "wrong");
}

static void variables()
{
    int three = 3;
    cudaMemcpyToSymbol(step, &three, sizeof three);
    add_step<<<1, 1>>>();
    add_step<<<1, 1>>>();
    read_total<<<1, 1>>>(result);
    check("variables", fetch() == 6);
}

static void attributes()
{
    cudaFuncAttributes found = {};
    cudaFuncGetAttributes(&found, ballast<1>);
    check("attributes", found.ptxVersion == BUILT_FOR && found.numRegs > 4);
    cudaFuncSetAttribute(store<100>, cudaFuncAttributeMaxDynamicSharedMemorySize, 80000);
    store<100><<<1, 1, 80000>>>(result, -19000);
    check("large-shared", fetch() == 100 - 19000);
    cudaFuncSetCacheConfig(store<200>, cudaFuncCachePreferShared);
    store<200><<<1, 1>>>(result, 1);
    check("cache-config", fetch() == 201);
    int blocks = 0, value = 1;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, store<300>, 1024, 0);
    check("occupancy", blocks == 2);
    void *arguments[] = {&result, &value};
    cudaLaunchCooperativeKernel((void *)store<400>, 1, 1, arguments, 0, 0);
    check("cooperative", fetch() == 401);
#if CUDART_VERSION >= 12000
    cudaLaunchConfig_t config = {1, 1};
    cudaLaunchKernelEx(&config, store<500>, result, 1);
    check("extended", fetch() == 501);
#endif
}

static cudaGraphExec_t run(cudaGraph_t graph)
{
    cudaGraphExec_t ready = NULL;
    cudaGraphInstantiate(&ready, graph, NULL, NULL, 0);
    cudaGraphLaunch(ready, 0);
    return ready;
}

static void graphs()
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaKernelNodeParams given = {}, got = {};
    size_t count = 1;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    store<600><<<1, 1, 0, stream>>>(result, 1);
    cudaStreamEndCapture(stream, &graph);
    run(graph);
    check("capture", fetch() == 601);
    cudaGraphGetNodes(graph, &node, &count);
    cudaGraphKernelNodeGetParams(node, &got);
    check("captured-node", got.func == store<600>);

    int value = 2;
    void *arguments[] = {&result, &value};
    given = {(void *)store<700>, 1, 1, 0, arguments, NULL};
    cudaGraphCreate(&graph, 0);
    cudaGraphAddKernelNode(&node, graph, NULL, 0, &given);
    run(graph);
    cudaGraphKernelNodeGetParams(node, &got);
    check("node", fetch() == 702 && got.func == given.func);
    given.func = (void *)store<800>;
    cudaGraphKernelNodeSetParams(node, &given);
    cudaGraphExec_t ready = run(graph);
    check("changed-node", fetch() == 802);
    value = 3;
    cudaGraphExecKernelNodeSetParams(ready, node, &given);
    cudaGraphLaunch(ready, 0);
    check("changed-instance", fetch() == 803);
}

static void threads()
{
    std::vector<std::thread> all;
    for (int i = 0; i < 8; i++)
        all.emplace_back([i] { store<900><<<1, 1>>>(result + i, i); });
    for (auto &each : all)
        each.join();
    int values[8];
    bool good = cudaMemcpy(values, result, sizeof values, cudaMemcpyDeviceToHost) == cudaSuccess;
    for (int i = 0; i < 8; i++)
        good &= values[i] == 900 + i;
    check("threads", good);
}

static void reset()
{
    cudaDeviceReset();
    cudaMalloc(&result, 64);
    store<900><<<1, 1>>>(result, 5);
    bool good = fetch() == 905;
    cudaFuncSetAttribute(store<100>, cudaFuncAttributeMaxDynamicSharedMemorySize, 70000);
    store<100><<<1, 1, 70000>>>(result, 7);
    check("reset", good && fetch() == 107);
    variables();
}

static int pick(const char *how)
{
    cudaDeviceProp gpu;
    int major = 0;
    cudaGetDeviceProperties(&gpu, 0);
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
    if (gpu.major < 9)
        store<1000><<<1, 1>>>(result, 0);
    else if (!strcmp(how, "hollow"))
        hollow<<<1, 1>>>(result);
    else if (!strcmp(how, "shared"))
        cudaFuncSetAttribute(store<1000>, cudaFuncAttributeMaxDynamicSharedMemorySize, 300000);
    else
        insists<<<1, 1>>>(result, !strcmp(how, "trap"));
    printf("%d.%d %d %d\n", gpu.major, gpu.minor, major, fetch());
    return cudaGetLastError() != cudaSuccess;
}

int main(int count, char **words)
{
    std::vector<void *> kernels;
    keep_ballast<20>(kernels);
    cudaMalloc(&result, 64);
    if (count > 1)
        return pick(words[1]);
    store<0><<<1, 1>>>(result, 42);
    check("launch", fetch() == 42);
    variables();
    attributes();
    graphs();
    threads();
    reset();
}
