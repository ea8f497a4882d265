/* The primitives that SSE2 and NEON share. Neither has masked or widening memory accesses. */
#pragma once

#include "types.h"

RW_INLINE vi32 load_4_bytes(const void *source) {
    i32 bytes;
    __builtin_memcpy(&bytes, source, 4);
    return (vi32){bytes};
}

RW_INLINE vi32 load_8_bytes(const void *source) {
    i64 bytes;
    __builtin_memcpy(&bytes, source, 8);
    return (vi32)(ri64){bytes};
}

RW_INLINE vi32 load_first_i32(const void *source, i64 count) {
    vi32 v = {0};
    if (count == 4) __builtin_memcpy(&v, source, 16);
    if (count & 1) v = load_4_bytes((const char *)source + 4 * (count - 1));
    if (count & 2) v = (vi32)RW_SHUFFLE(ri64, (ri64)load_8_bytes(source), (ri64)v, 0, 2);
    return v;
}

RW_INLINE void store_first_i32(void *target, vi32 v, i64 count) {
    const i32 odd_one = count & 2 ? v[2] : v[0];
    if (count == 4) __builtin_memcpy(target, &v, 16);
    if (count & 2) __builtin_memcpy(target, &v, 8);
    if (count & 1) __builtin_memcpy((char *)target + 4 * (count - 1), &odd_one, 4);
}

/* Repeat each of the first four elements until it fills a lane; a right shift then extends it. */
RW_INLINE vi32 spread_16(vi32 v) { return (vi32)RW_SHUFFLE(ru16, (ru16)v, (ru16)v, 0, 0, 1, 1, 2, 2, 3, 3); }

RW_INLINE vi32 spread_8(vi32 v) {
    return spread_16((vi32)RW_SHUFFLE(ru8, (ru8)v, (ru8)v, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7));
}

RW_INLINE vi32 widen_i8(const void *source) { return spread_8(load_4_bytes(source)) >> 24; }
RW_INLINE vi32 widen_u8(const void *source) { return spread_8(load_4_bytes(source)) & 0xff; }
RW_INLINE vi32 widen_i16(const void *source) { return spread_16(load_8_bytes(source)) >> 16; }
RW_INLINE vi32 widen_u16(const void *source) { return spread_16(load_8_bytes(source)) & 0xffff; }

RW_INLINE ri64 extend_i32(vi32 v) { return (ri64)RW_SHUFFLE(vi32, v, v >> 31, 0, 4, 1, 5); }
RW_INLINE ru64 extend_u32(vu32 v) { return (ru64)RW_SHUFFLE(vi32, v, splat_u32(0), 0, 4, 1, 5); }
