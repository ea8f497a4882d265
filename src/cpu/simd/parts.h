/* The parts of a register, within which lanes move cheaply. Transposition gives each part runs of its own.
 *
 * On AVX2 a part is a half, since moving lanes between the halves takes several times as long. Elsewhere it is the
 * whole. With `wide`, the elements have 64 bits.
 */
#pragma once

#include "simd.h"

#if RW_AVX2
#define PART_WORDS 4
typedef i32 half_register __attribute__((vector_size(16), aligned(1), may_alias));

/* Each part is the k-th of its own runs, which take up `n` parts. */
RW_INLINE vi32 load_parts(const char *runs, const int k, const int n) {
    vi32 v;
    __asm__("vmovdqu %1, %x0\n\tvinserti128 $1, %2, %0, %0"
            : "=x"(v)
            : "m"(*(const half_register *)(runs + 16 * k)), "m"(*(const half_register *)(runs + 16 * (n + k))));
    return v;
}

/* The k-th register of memory, from the parts that `load_parts` would give. */
RW_INLINE vi32 join_parts(const vi32 *v, const int k, const int n) {
    const ri64 a = (ri64)v[2 * k % n], b = (ri64)v[(2 * k + 1) % n];
    if (2 * k + 1 < n) return (vi32)RW_SHUFFLE(ri64, a, b, 0, 1, 4, 5);
    return (vi32)(2 * k < n ? RW_SHUFFLE(ri64, a, b, 0, 1, 6, 7) : RW_SHUFFLE(ri64, a, b, 2, 3, 6, 7));
}

#define RW_IN_PARTS(bits, whole, in_blocks) (vi32)RW_SHUFFLE_##bits(a, b, in_blocks)
RW_INLINE vi32 permute_parts(vi32 v, vi32 words) { return permute_bytes(v, words * 0x04040404 + 0x03020100); }
#else
#define PART_WORDS RW_LANES
RW_INLINE vi32 load_parts(const char *runs, const int k, RW_MAYBE_UNUSED const int n) {
    return load_i32(runs + k * RW_REGISTER_BYTES);
}
RW_INLINE vi32 join_parts(const vi32 *v, const int k, RW_MAYBE_UNUSED const int n) { return v[k]; }
#define RW_IN_PARTS(bits, whole, in_blocks) (vi32)RW_SHUFFLE_##bits(a, b, whole)
#define permute_parts permute_32
#endif

#define RW_PAIRING_IN_PARTS(name, whole_64, blocks_64, whole_32, blocks_32)                            \
    RW_INLINE vi32 name##_in_parts(vi32 a, vi32 b, const int wide) {                                   \
        return wide ? RW_IN_PARTS(64, whole_64, blocks_64) : RW_IN_PARTS(32, whole_32, blocks_32);     \
    }
RW_PAIRING_IN_PARTS(even, RW_EVEN, RW_BLOCK_ZIP_LOW_64, RW_EVEN, RW_BLOCK_EVEN_32)
RW_PAIRING_IN_PARTS(odd, RW_ODD, RW_BLOCK_ZIP_HIGH_64, RW_ODD, RW_BLOCK_ODD_32)
RW_PAIRING_IN_PARTS(zip_low, RW_ZIP_LOW_64, RW_BLOCK_ZIP_LOW_64, RW_ZIP_LOW_32, RW_BLOCK_ZIP_LOW_32)
RW_PAIRING_IN_PARTS(zip_high, RW_ZIP_HIGH_64, RW_BLOCK_ZIP_HIGH_64, RW_ZIP_HIGH_32, RW_BLOCK_ZIP_HIGH_32)

/* For a constant mask. GCC would not otherwise make it part of the instruction. */
RW_INLINE vi32 blend(vbool mask, vi32 a, vi32 b) {
#ifdef __clang__
    return where_i32(mask, a, b);
#else
    return __builtin_shuffle(b, a, iota_i32(0) + (mask & RW_LANES));
#endif
}

/* Each word's element, counted within its part. */
RW_INLINE vi32 part_lanes(const int wide) { return (iota_i32(0) & (PART_WORDS - 1)) >> wide; }
