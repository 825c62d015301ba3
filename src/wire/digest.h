// Names code by its content at the speed of memory, for the shim and for `cuwhy repair` alike. It tells
// builds apart, and is no defence against someone who crafts a collision.
#ifndef CW_WIRE_DIGEST_H
#define CW_WIRE_DIGEST_H

#define XXH_INLINE_ALL // the shim links nothing but glibc
#include <xxhash.h>

typedef XXH128_hash_t cw_digest;

static inline cw_digest cw_digest_of(const void *bytes, size_t size)
{
    return XXH3_128bits(bytes, size);
}

#endif
