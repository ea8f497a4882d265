/* Moving lanes about. The variable permutes are with each ISA.
 *
 * even_lanes_t(a, b) and odd_lanes_t(a, b) are lanes 0, 2, 4, ... and 1, 3, 5, ... of a:b.
 * interleave_low_t(even, odd) and interleave_high_t(even, odd) give a and b back.
 */
#pragma once

#include "isa.h"

/* Index patterns. A block is 128 bits: x86 moves lanes within blocks, and whole blocks, most cheaply. */
#define RW_EVEN(i) (2 * (i))
#define RW_ODD(i) (2 * (i) + 1)
#define RW_ZIP_LOW_32(i) ((i) / 2 + (i) % 2 * RW_LANES)
#define RW_ZIP_HIGH_32(i) (RW_ZIP_LOW_32(i) + RW_LANES / 2)
#define RW_ZIP_LOW_64(i) ((i) / 2 + (i) % 2 * RW_LANES / 2)
#define RW_ZIP_HIGH_64(i) (RW_ZIP_LOW_64(i) + RW_LANES / 4)
#define RW_BLOCK_ZIP_LOW_32(i) ((i) / 4 * 4 + RW_ZIP_LOW_32((i) % 4))
#define RW_BLOCK_ZIP_HIGH_32(i) (RW_BLOCK_ZIP_LOW_32(i) + 2)
#define RW_BLOCK_ZIP_LOW_64(i) ((i) / 2 * 2 + RW_ZIP_LOW_64((i) % 2))
#define RW_BLOCK_ZIP_HIGH_64(i) (RW_BLOCK_ZIP_LOW_64(i) + 1)
#define RW_EVEN_BLOCKS(i) ((i) / 2 * 4 + (i) % 2)
#define RW_ODD_BLOCKS(i) (RW_EVEN_BLOCKS(i) + 2)
#define RW_HIGH_HALF(i) ((i) | RW_LANES / 4)
#define RW_LOW_HALVES(i) ((i) + (i) / (RW_LANES / 4) * (RW_LANES / 4))
#define RW_NEIGHBOUR(i) ((i) ^ 1)

/* The high half of v, in the low half. */
RW_INLINE vi32 high_half(vi32 v) { return (vi32)RW_SHUFFLE_64(v, v, RW_HIGH_HALF); }
RW_INLINE vi32 join_low_halves(vi32 a, vi32 b) { return (vi32)RW_SHUFFLE_64(a, b, RW_LOW_HALVES); }

#if RW_AVX2
/* One shuffle within blocks and one across them, where GCC would take more. In a zip of an unzip, such as a 64-bit
 * `where` of a comparison, the two across blocks cancel. */
RW_INLINE vi32 swap_middle_quarters(vi32 v) { return (vi32)RW_SHUFFLE(ri64, (ri64)v, (ri64)v, 0, 2, 1, 3); }
#define RW_BLOCK_EVEN_32(i) ((i) / 4 * 4 + (i) % 2 * 2 + (i) / 2 % 2 * RW_LANES)
#define RW_BLOCK_ODD_32(i) (RW_BLOCK_EVEN_32(i) + 1)
#define RW_UNZIP(bits, whole, in_blocks) swap_middle_quarters((vi32)RW_SHUFFLE_##bits(a, b, in_blocks))
#define RW_ZIP(bits, whole, in_blocks) RW_SHUFFLE_##bits(swap_middle_quarters(a), swap_middle_quarters(b), in_blocks)
#else
#define RW_UNZIP(bits, whole, in_blocks) RW_SHUFFLE_##bits(a, b, whole)
#define RW_ZIP RW_UNZIP
#endif

RW_INLINE vi32 unzip_even_32(vi32 a, vi32 b) { return (vi32)RW_UNZIP(32, RW_EVEN, RW_BLOCK_EVEN_32); }
RW_INLINE vi32 unzip_odd_32(vi32 a, vi32 b) { return (vi32)RW_UNZIP(32, RW_ODD, RW_BLOCK_ODD_32); }
RW_INLINE vi32 unzip_even_64(vi32 a, vi32 b) { return (vi32)RW_UNZIP(64, RW_EVEN, RW_BLOCK_ZIP_LOW_64); }
RW_INLINE vi32 unzip_odd_64(vi32 a, vi32 b) { return (vi32)RW_UNZIP(64, RW_ODD, RW_BLOCK_ZIP_HIGH_64); }
RW_INLINE vi32 zip_low_32(vi32 a, vi32 b) { return (vi32)RW_ZIP(32, RW_ZIP_LOW_32, RW_BLOCK_ZIP_LOW_32); }
RW_INLINE vi32 zip_high_32(vi32 a, vi32 b) { return (vi32)RW_ZIP(32, RW_ZIP_HIGH_32, RW_BLOCK_ZIP_HIGH_32); }
RW_INLINE vi32 zip_low_64(vi32 a, vi32 b) { return (vi32)RW_ZIP(64, RW_ZIP_LOW_64, RW_BLOCK_ZIP_LOW_64); }
RW_INLINE vi32 zip_high_64(vi32 a, vi32 b) { return (vi32)RW_ZIP(64, RW_ZIP_HIGH_64, RW_BLOCK_ZIP_HIGH_64); }

#define RW_PAIRING_32(t)                                                                             \
    RW_INLINE v##t even_lanes_##t(v##t a, v##t b) { return (v##t)unzip_even_32((vi32)a, (vi32)b); }  \
    RW_INLINE v##t odd_lanes_##t(v##t a, v##t b) { return (v##t)unzip_odd_32((vi32)a, (vi32)b); }    \
    RW_INLINE v##t interleave_low_##t(v##t a, v##t b) { return (v##t)zip_low_32((vi32)a, (vi32)b); } \
    RW_INLINE v##t interleave_high_##t(v##t a, v##t b) { return (v##t)zip_high_32((vi32)a, (vi32)b); }
RW_PAIRING_32(bool)
RW_PAIRING_32(f32)
RW_PAIRING_32(i32)
RW_PAIRING_32(u32)

#define RW_UNZIP_PAIR(t, name, unzip)                                                                  \
    RW_INLINE v##t name##_##t(v##t a, v##t b) {                                                        \
        return (v##t){(r##t)unzip((vi32)a.low, (vi32)a.high), (r##t)unzip((vi32)b.low, (vi32)b.high)}; \
    }
#define RW_ZIP_PAIR(t, half)                                                      \
    RW_INLINE v##t interleave_##half##_##t(v##t a, v##t b) {                      \
        const vi32 even = (vi32)a.half, odd = (vi32)b.half;                       \
        return (v##t){(r##t)zip_low_64(even, odd), (r##t)zip_high_64(even, odd)}; \
    }
#define RW_PAIRING_64(t)                        \
    RW_UNZIP_PAIR(t, even_lanes, unzip_even_64) \
    RW_UNZIP_PAIR(t, odd_lanes, unzip_odd_64)   \
    RW_ZIP_PAIR(t, low)                         \
    RW_ZIP_PAIR(t, high)
RW_PAIRING_64(f64)
RW_PAIRING_64(i64)
RW_PAIRING_64(u64)

/* Transposes the square of blocks in rows[0], rows[step], ... */
RW_INLINE void transpose_blocks(vi32 *rows, int step) {
    enum { BLOCKS = RW_LANES / 4 };
    RW_UNROLL for (int done = 1; done < BLOCKS; done *= 2) {
        vi32 next[BLOCKS];
        RW_UNROLL for (int i = 0; i < BLOCKS / 2; i++) {
            const vi32 a = rows[2 * i * step], b = rows[(2 * i + 1) * step];
            next[i] = (vi32)RW_SHUFFLE_64(a, b, RW_EVEN_BLOCKS);
            next[i + BLOCKS / 2] = (vi32)RW_SHUFFLE_64(a, b, RW_ODD_BLOCKS);
        }
        RW_UNROLL for (int i = 0; i < BLOCKS; i++) rows[i * step] = next[i];
    }
}

/* Transposes each block of a and b as a 2 x 2 square of 64-bit lanes. */
RW_INLINE void transpose_in_blocks_64(vi32 *pair, vi32 a, vi32 b) {
    pair[0] = (vi32)RW_SHUFFLE_64(a, b, RW_BLOCK_ZIP_LOW_64);
    pair[1] = (vi32)RW_SHUFFLE_64(a, b, RW_BLOCK_ZIP_HIGH_64);
}

/* In place, in log2(RW_LANES) shuffles a register. */
RW_INLINE void transpose_32(vi32 rows[RW_LANES]) {
    RW_UNROLL for (int i = 0; i < RW_LANES; i += 4) {
        const vi32 a = rows[i], b = rows[i + 1], c = rows[i + 2], d = rows[i + 3];
        transpose_in_blocks_64(rows + i, (vi32)RW_SHUFFLE_32(a, b, RW_BLOCK_ZIP_LOW_32),
                               (vi32)RW_SHUFFLE_32(c, d, RW_BLOCK_ZIP_LOW_32));
        transpose_in_blocks_64(rows + i + 2, (vi32)RW_SHUFFLE_32(a, b, RW_BLOCK_ZIP_HIGH_32),
                               (vi32)RW_SHUFFLE_32(c, d, RW_BLOCK_ZIP_HIGH_32));
    }
    RW_UNROLL for (int i = 0; i < 4; i++) transpose_blocks(rows + i, 4);
}

/* Each quadrant is a square of single registers: transpose the four, and swap the two off the diagonal. */
RW_INLINE void transpose_64(vi64 rows[RW_LANES]) {
    enum { HALF = RW_LANES / 2 };
    vi32 low[RW_LANES], high[RW_LANES];
    RW_UNROLL for (int i = 0; i < RW_LANES; i += 2) {
        transpose_in_blocks_64(low + i, (vi32)rows[i].low, (vi32)rows[i + 1].low);
        transpose_in_blocks_64(high + i, (vi32)rows[i].high, (vi32)rows[i + 1].high);
    }
    RW_UNROLL for (int i = 0; i < 4; i++) {
        transpose_blocks(low + i / 2 * HALF + i % 2, 2);
        transpose_blocks(high + i / 2 * HALF + i % 2, 2);
    }
    RW_UNROLL for (int i = 0; i < HALF; i++) {
        rows[i] = (vi64){(ri64)low[i], (ri64)low[HALF + i]};
        rows[HALF + i] = (vi64){(ri64)high[i], (ri64)high[HALF + i]};
    }
}

/* Reverse the bytes of each 16, 32 or 64-bit element of the register. */
#if RW_SSE2
RW_INLINE vi32 swap_bytes_16(vi32 v) { return (vi32)((ru16)v << 8 | (ru16)v >> 8); }
RW_INLINE vi32 swap_bytes_32(vi32 v) { return swap_bytes_16((vi32)((vu32)v << 16 | (vu32)v >> 16)); }
RW_INLINE vi32 swap_bytes_64(vi32 v) { return swap_bytes_32((vi32)RW_SHUFFLE_32(v, v, RW_NEIGHBOUR)); }
#else
#define RW_BYTE_INDICES(i) (0x03020100 + (i) % 4 * 0x04040404)
RW_INLINE vi32 swap_bytes_16(vi32 v) { return permute_bytes(v, (vi32){RW_EACH_32(RW_BYTE_INDICES)} ^ 0x01010101); }
RW_INLINE vi32 swap_bytes_32(vi32 v) { return permute_bytes(v, (vi32){RW_EACH_32(RW_BYTE_INDICES)} ^ 0x03030303); }
RW_INLINE vi32 swap_bytes_64(vi32 v) { return permute_bytes(v, (vi32){RW_EACH_32(RW_BYTE_INDICES)} ^ 0x07070707); }
#endif
