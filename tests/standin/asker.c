// Code that asks for the compute capability, for the tests of `run --fix --as-built`. With RUNTIME it is a
// shared runtime, which keeps the driver's answer. Otherwise it is a user of both, and holds the container
// CODE if that is defined.
int cuDeviceGetAttribute(int *value, int attribute, int device);
int cuDeviceComputeCapability(int *major, int *minor, int device);
int cudaDeviceGetAttribute(int *value, int attribute, int device);
int cudaGetDeviceProperties(int *properties, int device);

enum { MAJOR = 75, MINOR = 76, MAJOR_FIELD = 90 };

#ifdef RUNTIME
int cudaDeviceGetAttribute(int *value, int attribute, int device)
{
    static int known[100];
    int error = known[attribute] ? 0 : cuDeviceGetAttribute(&known[attribute], attribute, device);
    *value = known[attribute];
    return error;
}

int cudaGetDeviceProperties(int *properties, int device)
{
    return cudaDeviceGetAttribute(properties + MAJOR_FIELD, MAJOR, device) ||
           cudaDeviceGetAttribute(properties + MAJOR_FIELD + 1, MINOR, device);
}
#else
#ifdef CODE
__asm__(".pushsection .nv_fatbin,\"a\"\n.balign 8\n.incbin \"" CODE "\"\n.popsection");
#endif

// The answers to four ways of asking, as two digits each.
int ask(void)
{
    int properties[256], pairs[3][2];
    if (cudaGetDeviceProperties(properties, 0) || cudaDeviceGetAttribute(&pairs[0][0], MAJOR, 0) ||
        cudaDeviceGetAttribute(&pairs[0][1], MINOR, 0) || cuDeviceGetAttribute(&pairs[1][0], MAJOR, 0) ||
        cuDeviceGetAttribute(&pairs[1][1], MINOR, 0) ||
        cuDeviceComputeCapability(&pairs[2][0], &pairs[2][1], 0))
        return -1;
    int all = properties[MAJOR_FIELD] * 10 + properties[MAJOR_FIELD + 1];
    for (int i = 0; i < 3; i++)
        all = all * 100 + pairs[i][0] * 10 + pairs[i][1];
    return all;
}
#endif
