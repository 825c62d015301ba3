#include "shim/driver.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { LOG_LEVEL_ERROR = 0, LAZY_LOADING = 2 };

cw_shim_dlsym_function cw_shim_libc_dlsym(void)
{
    // glibc's first version on x86-64 and on AArch64. Later releases keep these beside GLIBC_2.34.
    static const char *const versions[] = {"GLIBC_2.2.5", "GLIBC_2.17"};
    static _Atomic cw_shim_dlsym_function found;
    for (size_t i = 0; !found && i < sizeof versions / sizeof *versions; i++)
        found = (cw_shim_dlsym_function)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return found;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker defines them
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));
// NOLINTEND(bugprone-reserved-identifier)

bool cw_shim_contains(cw_word address)
{
    return address >= (cw_word)__ehdr_start && address < (cw_word)__etext;
}

const char *cw_shim_owner_of(const void *address)
{
    Dl_info info;
    struct link_map *object = NULL;
    return dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) && object ? object->l_name : NULL;
}

void *cw_shim_driver_symbol(const char *symbol)
{
    // The loader matches this against the soname, whatever path the program used.
    static void *_Atomic driver;
    if (!driver)
        driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *found = driver ? cw_shim_libc_dlsym()(driver, symbol) : NULL;
    if (!found)
        (void)dlerror();
    return found;
}

int cw_shim_driver_ask(void *_Atomic *cached, const char *symbol, const cw_word *words)
{
    if (!*cached)
        *cached = cw_shim_driver_symbol(symbol);
    if (!*cached)
        return CW_CU_NOT_FOUND;
    // What the driver logs about our question is no reason for the program's call.
    cw_shim_call *call = cw_shim_self.call;
    cw_shim_self.call = NULL;
    int result = cw_shim_invoke((cw_shim_function)*cached, words);
    cw_shim_self.call = call;
    return result;
}

cw_shim_current cw_shim_driver_current(void)
{
    cw_shim_current current = {0, -1};
    if (CW_SHIM_ASK(cuCtxGetCurrent, (cw_word)&current.context) != 0)
        current.context = 0;
    if (current.context && CW_SHIM_ASK(cuCtxGetDevice, (cw_word)&current.device) != 0)
        current.device = -1;
    return current;
}

bool cw_shim_driver_primary_is_active(int device)
{
    unsigned flags = 0;
    int active = 1;
    return CW_SHIM_ASK(cuDevicePrimaryCtxGetState, device, (cw_word)&flags, (cw_word)&active) != 0 || active;
}

uint32_t cw_shim_driver_devices(cw_record_device devices[CW_RECORD_DEVICES])
{
    int count = 0;
    if (CW_SHIM_ASK(cuDeviceGetCount, (cw_word)&count) != 0 || count < 0)
        return 0;
    if (count > CW_RECORD_DEVICES)
        count = CW_RECORD_DEVICES;
    for (int i = 0; i < count; i++) {
        cw_record_device *device = &devices[i];
        *device = (cw_record_device){0};
        CW_SHIM_ASK(cuDeviceGetName, (cw_word)device->name, sizeof device->name, i);
        CW_SHIM_ASK(cuDeviceGetPCIBusId, (cw_word)device->pci, sizeof device->pci, i);
        CW_SHIM_ASK(cuDeviceGetUuid, (cw_word)device->uuid, i);
        CW_SHIM_ASK(cuDeviceGetAttribute, (cw_word)&device->major, CW_CU_CC_MAJOR, i);
        CW_SHIM_ASK(cuDeviceGetAttribute, (cw_word)&device->minor, CW_CU_CC_MINOR, i);
    }
    return (uint32_t)count;
}

int cw_shim_driver_version(void)
{
    int version = 0;
    return CW_SHIM_ASK(cuDriverGetVersion, (cw_word)&version) == 0 ? version : 0;
}

bool cw_shim_driver_is_lazy(void)
{
    int mode = 0;
    return CW_SHIM_ASK(cuModuleGetLoadingMode, (cw_word)&mode) == 0 && mode == LAZY_LOADING;
}

// The driver logs the reason first, and then a line that only repeats the result.
static void hear(void *unused, int level, const char *message, size_t length)
{
    (void)unused;
    cw_shim_call *call = cw_shim_self.call;
    if (!call || call->reason[0] || level != LOG_LEVEL_ERROR)
        return;
    if (length >= sizeof call->reason)
        length = sizeof call->reason - 1;
    (void)snprintf(call->reason, sizeof call->reason, "%.*s", (int)length, message);
}

void cw_shim_driver_listen(void)
{
    void *registration = NULL;
    CW_SHIM_ASK(cuLogsRegisterCallback, (cw_word)hear, 0, (cw_word)&registration);
}
