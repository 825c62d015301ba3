// A launch that may start before the kernel ahead of it ends. Its wait is compiled only for sm_90, as in CUB.
// With WRITER defined, this is that other kernel, which is built for sm_90.
#include <cstdio>

__global__ void write_late(int *words);

#ifdef WRITER
__global__ void write_late(int *words)
{
    cudaTriggerProgrammaticLaunchCompletion();
    for (long long start = clock64(); clock64() - start < 20000000;) {
    }
    words[0] = 1;
}
#else
__global__ void read_early(int *words)
{
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
    words[1] = words[0];
}

int main()
{
    int *words, seen = 0;
    cudaMalloc(&words, 2 * sizeof *words);
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t launch = {1, 1, 0, 0, &early, 1};
    cudaStreamCreate(&launch.stream);
    // The first round loads the kernels, which itself waits.
    for (int round = 0; round < 2; round++) {
        cudaMemset(words, 0, sizeof *words);
        write_late<<<1, 1, 0, launch.stream>>>(words);
        cudaLaunchKernelEx(&launch, read_early, words);
        cudaMemcpy(&seen, words + 1, sizeof seen, cudaMemcpyDeviceToHost);
    }
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, read_early);
    printf("saw %d, from compute_%d\n", seen, attributes.ptxVersion);
}
#endif
