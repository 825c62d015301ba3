// The shim's own questions to the driver. They go to the real functions, so they are not watched.
// None may be asked with the shim's lock held: the loader's lock and profilers' callbacks come first.
#ifndef CW_SHIM_DRIVER_H
#define CW_SHIM_DRIVER_H

#include "shim/call.h"

enum { CW_CU_CC_MAJOR = 75, CW_CU_CC_MINOR = 76 }; // CUdevice_attribute in cuda.h

typedef void *(*cw_shim_dlsym_function)(void *, const char *);
cw_shim_dlsym_function cw_shim_libc_dlsym(void);

// Whether an address lies in the shim itself.
bool cw_shim_contains(cw_word address);
// The file that is mapped there: "" for the executable; NULL for what was made or read at run time.
const char *cw_shim_owner_of(const void *address);

// An unwrapped function of the libcuda that the program has loaded; NULL if there is none.
void *cw_shim_driver_symbol(const char *symbol);

// Calls a driver function, looking it up on first use.
#define CW_SHIM_ASK(symbol, ...)                                                                             \
    __extension__({                                                                                          \
        static void *_Atomic cached;                                                                         \
        cw_shim_driver_ask(&cached, #symbol, (const cw_word[CW_SHIM_WORDS]){__VA_ARGS__});                   \
    })
int cw_shim_driver_ask(void *_Atomic *cached, const char *symbol, const cw_word *words);

typedef struct {
    cw_word context; // 0 if none
    int device;      // -1 if unknown
} cw_shim_current;
cw_shim_current cw_shim_driver_current(void);

// False only if the driver says that the device's primary context is gone.
bool cw_shim_driver_primary_is_active(int device);

// The devices as this process numbers them. Returns how many were stored.
uint32_t cw_shim_driver_devices(cw_record_device devices[CW_RECORD_DEVICES]);
int cw_shim_driver_version(void);
bool cw_shim_driver_is_lazy(void);

// From here on, the driver's error log (what CUDA_LOG_FILE would hold) fills `reason` of the call in flight.
// Does nothing on drivers before CUDA 12.9.
void cw_shim_driver_listen(void);

#endif
