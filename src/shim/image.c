#include "shim/image.h"

#include "shim/journal.h"
#include "shim/memory.h"
#include "shim/pool.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define CONTAINER_MAGIC UINT32_C(0xba55ed50)
enum { PAGE = 4096, FINGERPRINT_BYTES = 16, CONTAINER_HEADER_BYTES = 16 };

// The first bytes are compared one by one, since an image may be a very short text.
static bool starts_with(const void *image, uint32_t magic)
{
    return strncmp(image, (const char *)&magic, sizeof magic) == 0;
}

const void *cw_shim_image_unwrap(const void *image)
{
    if (image && starts_with(image, CW_WRAPPER_MAGIC))
        memcpy(&image, (const char *)image + 8, sizeof image);
    return image;
}

static uint32_t fingerprint_of(const void *start)
{
    size_t size = starts_with(start, CONTAINER_MAGIC) ? FINGERPRINT_BYTES : strnlen(start, FINGERPRINT_BYTES);
    return (uint32_t)cw_shim_hash(start, size) | 1;
}

cw_shim_image cw_shim_image_of(const cw_shim_call *call)
{
    static char resolved[PATH_MAX];
    const char *path = cw_shim_pointer(cw_shim_argument(call, 'p'));
    const void *given = cw_shim_pointer(cw_shim_argument(call, 'i'));
    cw_shim_image image = {.address = (cw_word)cw_shim_image_unwrap(given)};
    if (path)
        image.path = cw_shim_pool_add_text(realpath(path, resolved) ? resolved : path);
    // A wrapped image is part of a library. Reading it would page in what lazy loading leaves on disk.
    if (given && image.address == (cw_word)given)
        image.fingerprint = fingerprint_of(given);
    else if (given)
        image.linked = ((const cw_shim_wrapper *)given)->version == CW_LINKED_WRAPPER;
    return image;
}

static uint64_t text_size(const int pipe_ends[2], cw_word address)
{
    static char page[PAGE];
    uint64_t size = 0;
    while (size <= CW_RECORD_IMAGE_BYTES) {
        size_t step = PAGE - (address + size) % PAGE;
        if (!cw_shim_peek(pipe_ends, address + size, page, step))
            return 0;
        size_t length = strnlen(page, step);
        size += length;
        if (length < step)
            break;
    }
    return size;
}

// A cubin ends with its section headers or its program headers.
uint64_t cw_shim_cubin_size(const void *start)
{
    Elf64_Ehdr header;
    memcpy(&header, start, sizeof header);
    uint64_t sections = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
    uint64_t segments = header.e_phoff + (uint64_t)header.e_phnum * header.e_phentsize;
    return sections > segments ? sections : segments;
}

static uint64_t cubin_size(const int pipe_ends[2], cw_word address)
{
    Elf64_Ehdr header;
    return cw_shim_peek(pipe_ends, address, &header, sizeof header) ? cw_shim_cubin_size(&header) : 0;
}

// Returns 0 if the image is gone.
static uint64_t measure(const cw_shim_image *image)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return 0;
    uint64_t start[2] = {0};
    uint64_t size = 0;
    if (!cw_shim_peek(ends, image->address, start, sizeof start) ||
        (image->fingerprint && image->fingerprint != fingerprint_of(start)))
        size = 0;
    else if (starts_with(start, CONTAINER_MAGIC))
        size = CONTAINER_HEADER_BYTES + start[1];
    else if (memcmp(start, ELFMAG, SELFMAG) == 0)
        size = cubin_size(ends, image->address);
    else
        size = text_size(ends, image->address);
    close(ends[0]);
    close(ends[1]);
    return size;
}

static bool write_copy(cw_word address, uint64_t size, unsigned number)
{
    char path[PATH_MAX];
    struct rlimit limit; // exceeding it would raise SIGXFSZ
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return false;
    (void)snprintf(path, sizeof path, CW_RECORD_IMAGE, cw_shim_folder(), cw_shim_journal_slot(), number);
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file < 0)
        return false;
    bool whole = write(file, cw_shim_pointer(address), size) == (ssize_t)size;
    close(file);
    return whole;
}

void cw_shim_image_save(const cw_shim_image *image, cw_record_incident *incident)
{
    static uint64_t saved_bytes;
    static unsigned saved_count;
    incident->image_address = image->address;
    cw_shim_pool_read_text(image->path, incident->image_path, sizeof incident->image_path);
    if (!image->address || saved_count == CW_RECORD_IMAGES)
        return;
    const cw_record *record = cw_shim_journal();
    for (size_t i = 0; !image->fingerprint && i < CW_RECORD_INCIDENTS; i++)
        if (record->incidents[i].image_address == image->address && record->incidents[i].image_number)
            incident->image_number = record->incidents[i].image_number;
    uint64_t size = incident->image_number ? 0 : measure(image);
    if (size && size <= CW_RECORD_IMAGE_BYTES - saved_bytes &&
        write_copy(image->address, size, saved_count + 1)) {
        saved_bytes += size;
        incident->image_number = ++saved_count;
    }
}
