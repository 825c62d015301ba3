#include "shim/used.h"

#include "shim/journal.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static char path[PATH_MAX];

static void read_path(void)
{
    if (getenv(CW_RECORD_KERNELS_VARIABLE) && cw_shim_folder())
        (void)snprintf(path, sizeof path, CW_RECORD_KERNELS, cw_shim_folder());
}

// Also a constructor, since the program may clear its environment.
__attribute__((constructor)) static void read_path_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_path);
}

bool cw_shim_lists_kernels(void)
{
    read_path_once();
    return path[0];
}

// One write, so that the lines of several processes do not mix.
void cw_shim_list_kernel(const char *name)
{
    if (!cw_shim_lists_kernels())
        return;
    cw_shim_lock();
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file >= 0) {
        (void)!writev(file, (struct iovec[]){{(void *)name, strlen(name)}, {"\n", 1}}, 2);
        close(file);
    }
    cw_shim_unlock();
}
