// Threads that use the same kernels for the first time, while each also loads and unloads a module of its
// own. Prints how many launches went wrong.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

int cuInit(), cuDevicePrimaryCtxRetain(), cuCtxSetCurrent(), cuLibraryLoadData(), cuLibraryGetKernel(),
    cuKernelGetFunction(), cuModuleLoadData(), cuModuleGetFunction(), cuModuleUnload(), cuLaunchKernel();

static char image[1 << 20];
static void *context, *library;
static atomic_int wrong;

static void launch(void *kernel, int expected)
{
    int value = 0, *out = &value, **parameters[] = {&out};
    wrong += cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL) || value != expected;
}

static void *work(void *unused)
{
    cuCtxSetCurrent(context);
    for (int round = 0; round < 12; round++) {
        const char name[] = {'k', (char)('1' + round % 3), 0};
        void *kernel = NULL, *function = NULL, *module = NULL;
        wrong += cuLibraryGetKernel(&kernel, library, name) || cuKernelGetFunction(&function, kernel);
        launch(kernel, 1 + round % 3);
        launch(function, 1 + round % 3);
        wrong += cuModuleLoadData(&module, image) || cuModuleGetFunction(&function, module, name);
        launch(function, 1 + round % 3);
        wrong += cuModuleUnload(module) != 0;
    }
    return unused;
}

int main(int count, char **words)
{
    pthread_t threads[6];
    FILE *file = count > 1 ? fopen(words[1], "rb") : NULL;
    if (!file || !fread(image, 1, sizeof image, file) || !dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL) ||
        cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuLibraryLoadData(&library, image))
        return 1;
    for (int i = 0; i < 6; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 6; i++)
        pthread_join(threads[i], NULL);
    printf("%d wrong\n", wrong);
    return 0;
}
