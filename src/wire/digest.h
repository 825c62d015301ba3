// Names code by its content at the speed of memory, for the shim and for `cuwhy repair` alike. It tells
// builds apart, and is no defence against someone who crafts a collision.
#ifndef CW_WIRE_DIGEST_H
#define CW_WIRE_DIGEST_H

#include <stdint.h>
#include <string.h>

typedef struct {
    uint64_t lanes[4];
} cw_digest;

// Each step is a bijection of the lane and of the word, so a change to one word always shows.
static inline void cw_digest_block(cw_digest *digest, const char *block)
{
    for (size_t i = 0; i < 4; i++) {
        uint64_t word;
        memcpy(&word, block + i * sizeof word, sizeof word);
        word *= UINT64_C(0xc2b2ae3d27d4eb4f);
        uint64_t lane = (digest->lanes[i] + (word ^ word >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
        digest->lanes[i] = lane ^ lane >> 29;
    }
}

static inline cw_digest cw_digest_of(const char *bytes, uint64_t size)
{
    cw_digest digest = {{size, size + 1, size + 2, size + 3}};
    char last[sizeof digest] = {0};
    for (; size >= sizeof last; bytes += sizeof last, size -= sizeof last)
        cw_digest_block(&digest, bytes);
    cw_digest_block(&digest, memcpy(last, bytes, size));
    return digest;
}

#endif
