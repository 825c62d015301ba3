#include "os/memory.h"

#include <windows.h>

uint64_t cw_usable_memory(__attribute__((unused)) cw_arena *arena)
{
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? status.ullAvailPhys : 0;
}
