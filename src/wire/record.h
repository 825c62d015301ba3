// The file that each traced process keeps mapped and that `cuwhy run` reads afterwards.
//
// It has a fixed size and holds no pointers. The shim writes a suspicious call here *before* making it, so
// the record is complete when the process dies inside the driver. Writer and reader come from the same
// executable, so the layout is private. The reader trusts nothing: the program can overwrite any byte.
#ifndef CW_WIRE_RECORD_H
#define CW_WIRE_RECORD_H

#include <stdint.h>

#include "wire/driver_call.h"

#define CW_RECORD_FOLDER_VARIABLE "CUWHY_RUN_FOLDER"
#define CW_RECORD_MAGIC UINT64_C(0x3152594857554323)
#define CW_RECORD_FILE "%s/record-%u"     // folder, slot
#define CW_RECORD_IMAGE "%s/image-%u-%u"  // folder, slot, image number
#define CW_RECORD_OVERFLOW "%s/no-record" // exists if some process could not get a record
// If the variable is set, each process appends the kernels that it uses to the file, one a line.
#define CW_RECORD_KERNELS_VARIABLE "CUWHY_RUN_KERNELS"
#define CW_RECORD_KERNELS "%s/kernels"

enum {
    CW_RECORD_SLOTS = 256, // processes with a record at one time
    CW_RECORD_INCIDENTS = 40,
    CW_RECORD_OBJECTS = 2048,
    CW_RECORD_PATH_BYTES = 192 * 1024,
    CW_RECORD_DEVICES = 32,
    CW_RECORD_FRAMES = 32,
    CW_RECORD_NEIGHBOURS = 6,
    CW_RECORD_IMAGES = 8,
    CW_RECORD_IMAGE_BYTES = 64 * 1024 * 1024, // for all images of one process
};

typedef struct {
    uint64_t time;                     // CLOCK_MONOTONIC in nanoseconds; 0 if there is no such site
    uint32_t thread;                   // kernel thread id
    uint32_t depth;                    // 0 if the stack was not taken
    uint64_t frames[CW_RECORD_FRAMES]; // return addresses, innermost first
    char call[48];
    char python[320]; // `File "x", line N in f`
} cw_record_site;

typedef struct {
    uint64_t value;
    uint64_t context; // 0 if unknown or none
    int32_t device;   // -1 if unknown
    uint32_t kind, state, flags;
    cw_record_site made, ended;
} cw_record_handle;

enum { CW_INCIDENT_FREE, CW_INCIDENT_IN_CALL, CW_INCIDENT_RETURNED };

// A call that failed, or that was given a handle which should not work.
typedef struct {
    uint32_t stage; // written last
    uint32_t role;
    int32_t error;
    uint32_t outlived; // a bit for each role, launch or allocate, that has succeeded since it last occurred
    uint64_t key;      // equal for repeats
    uint64_t count;
    uint64_t echoes; // later calls that returned this same sticky error
    uint64_t context;
    int32_t device;
    uint32_t objects_known;
    uint64_t image_address; // 0 if no image is involved
    uint64_t host_address;  // of the kernel or variable, if an old runtime failed the call by itself
    uint32_t image_number;  // of the saved copy, from 1; 0 if none
    uint32_t neighbour_count;
    cw_translation_doubt doubt;
    cw_record_site site;
    cw_record_site next_launch; // the thread's next launch, if that succeeded
    cw_record_handle handles[2];
    cw_record_site neighbours[CW_RECORD_NEIGHBOURS]; // creations of the same kind of handle, before or after
    char kernel[1024];
    char image_path[512];
    char reason[320]; // from the driver's error log
} cw_record_incident;

typedef struct {
    uint64_t bias, start, end;
    uint32_t path;    // offset in `paths`
    uint32_t refused; // the driver has refused an old runtime some of its code
} cw_record_object;

typedef struct {
    char name[96];
    char pci[24];
    uint8_t uuid[16];
    int32_t major, minor;
} cw_record_device;

typedef struct {
    uint64_t magic;
    int32_t pid;
    int32_t exited, exit_status;
    uint32_t keep;    // there is something to report, so the slot must not be reused
    uint32_t forked;  // from a process that had initialised CUDA
    uint32_t runtime; // CW_RUNTIME_* bits
    int32_t driver_version;
    uint32_t device_count, object_count, path_bytes;
    uint64_t incidents_dropped;
    char command[256];
    char variables[2048]; // the CUDA_* environment: NAME=value strings, each ended by a zero
} cw_record_header;

typedef struct {
    cw_record_header header;
    cw_record_device devices[CW_RECORD_DEVICES];
    cw_record_incident incidents[CW_RECORD_INCIDENTS];
    cw_record_object objects[CW_RECORD_OBJECTS]; // the executable first, then in the order of loading
    char paths[CW_RECORD_PATH_BYTES];
} cw_record;

#endif
