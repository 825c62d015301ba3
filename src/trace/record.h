// What `cuwhy run` saw: the driver calls that went wrong, and the processes that made them.
#ifndef CW_TRACE_RECORD_H
#define CW_TRACE_RECORD_H

#include "model/machine.h"
#include "wire/driver_call.h"

// One call, and the place in the program's own code that led to it.
typedef struct {
    uint64_t time; // nanoseconds on a clock that all processes share; 0 if there was no such call
    int thread;
    const char *driver_call;
    // The rest may be NULL or 0.
    const char *runtime_call; // the runtime function that the program called
    const char *kernel;       // mangled, if the call came from a <<<>>> launch
    const char *library;      // an NVIDIA library, such as cuBLAS, that made the call for the program
    const char *object;       // the executable or library with the calling code
    uint64_t offset;
    const char *function, *file;
    int line;
    const char *python_file, *python_function;
    int python_line;
    const char *code; // equal for calls from one function
} cw_call_site;

typedef struct {
    enum cw_handle_kind kind; // CW_HANDLE_NONE if the call has no such argument
    enum cw_handle_state state;
    unsigned flags;
    uint64_t value;
    uint64_t context; // 0 if unknown or none
    int device;       // as its process numbers them, or CW_NO_INDEX
    cw_call_site made, ended;
} cw_traced_handle;

typedef struct {
    int pid;
    const char *name;
    bool failed;      // the command failed, and this process is not known to have ended well
    bool exited;      // through exit(), so neither by a signal nor by _exit()
    bool forked;      // from a process that had initialised CUDA
    unsigned runtime; // CW_RUNTIME_* bits
    bool initialised;
    cw_machine seen;                    // the GPUs, driver and variables as this process had them
    const cw_machine *machine;          // that, joined with what else is known of the machine
    cw_strings objects;                 // its executable, then its libraries
    cw_strings refused;                 // those of them with code that the driver refused an old runtime
    CW_VEC(const cw_artifact *) mapped; // those of them that were read, because the trace says too little
} cw_traced_process;

typedef struct {
    const cw_traced_process *process;
    enum cw_call_role role;
    bool returned;   // false if the process ended inside the call
    int error;       // 0 if a dead handle happened to work
    bool in_runtime; // an old runtime failed it by itself, because the driver had refused the code
    uint64_t count;
    uint64_t echoes;                      // later calls that only returned this sticky error again
    bool launched_since, allocated_since; // successfully, anywhere in the process
    uint64_t context;
    cw_call_site site;
    cw_call_site next_launch; // by the same thread, if it succeeded
    cw_traced_handle handles[2];
    CW_VEC(cw_call_site) creations; // of the same kind of handle, within a second of it
    int device;
    cw_translation_doubt doubt;
    // These may be NULL.
    const char *kernel;              // mangled; after a sticky error, the last that the thread launched
    const char *reason;              // in the driver's words
    const char *image_file;          // the file that holds the refused image
    const char *image_copy;          // that image alone
    const cw_artifact *file, *image; // what those two hold
} cw_incident;

typedef struct {
    bool failed;        // by its status, and not because someone stopped it
    const char *signal; // that ended it, or NULL
    bool crashed;       // that signal comes from a fault
} cw_command_end;

typedef struct {
    cw_command_end end;
    CW_VEC(cw_traced_process *) processes;
    CW_VEC(cw_incident) incidents; // the earliest first
    bool unknown_table;            // so an old runtime's loads went unwatched
    bool incomplete;               // a process had no record, or more incidents than it holds
} cw_trace;

// Whether every load of an old runtime in it was seen, and whether its launches were too.
bool cw_loads_were_seen(const cw_traced_process *process);
bool cw_launches_were_seen(const cw_traced_process *process);

// Whether its process failed, and launched nothing after it.
bool cw_was_fatal(const cw_incident *incident);
// The GPU with this index in the incident's process, or NULL.
const cw_gpu *cw_incident_gpu(const cw_incident *incident, int device);

// The function as the program spelled it: "cudaEventRecord", else "cuEventRecord".
const char *cw_call_name(const cw_call_site *site);
// "main.cu:12", "train.py:40" or "step() in libops.so"; NULL if unknown.
const char *cw_call_place(cw_arena *arena, const cw_call_site *site);
// "cudaEventRecord at main.cu:12"
const char *cw_call_label(cw_arena *arena, const cw_call_site *site);
// The same with all that is known: whole paths, the function, the library and the thread.
const char *cw_call_details(cw_arena *arena, const cw_call_site *site);

#endif
