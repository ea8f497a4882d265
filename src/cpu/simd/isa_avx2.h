/* AVX2 with FMA and F16C. isa.h lists what an ISA supplies. */
#pragma once

#include "isa_avx.h"

#if !defined(__clang__) || __clang_major__ < 21
RW_INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c) { return __builtin_ia32_vfmaddps256(a, b, c); }
RW_INLINE rf64 fma_rf64(rf64 a, rf64 b, rf64 c) { return __builtin_ia32_vfmaddpd256(a, b, c); }
#else /* A newer clang has dropped those builtins. */
RW_INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c) { return __builtin_elementwise_fma(a, b, c); }
RW_INLINE rf64 fma_rf64(rf64 a, rf64 b, rf64 c) { return __builtin_elementwise_fma(a, b, c); }
#endif

/* A lane of all ones is a NaN. The comparison does not wait for a, so that is the place for a running value. */
RW_INLINE vf32 maximum_f32(vf32 a, vf32 b) { return (vf32)((vi32)at_least_f32(a, b) | (b != b)); }
RW_INLINE vf32 minimum_f32(vf32 a, vf32 b) { return (vf32)((vi32)at_most_f32(a, b) | (b != b)); }
RW_INLINE rf64 maximum_rf64(rf64 a, rf64 b) { return (rf64)((ri64)at_least_rf64(a, b) | (ri64)(b != b)); }
RW_INLINE rf64 minimum_rf64(rf64 a, rf64 b) { return (rf64)((ri64)at_most_rf64(a, b) | (ri64)(b != b)); }

RW_INLINE int any_lane(vbool mask) { return __builtin_ia32_movmskps256((vf32)mask) != 0; }
RW_INLINE int all_lanes(vbool mask) { return __builtin_ia32_movmskps256((vf32)mask) == 0xff; }

RW_INLINE vi32 load_first_i32(const void *source, i64 count) {
    return __builtin_ia32_maskloadd256(source, iota_i32(0) < (i32)count);
}

RW_INLINE void store_first_i32(void *target, vi32 v, i64 count) {
    __builtin_ia32_maskstored256(target, iota_i32(0) < (i32)count, v);
}

RW_INLINE vi32 permute2_32(vi32 a, vi32 b, vi32 indices) {
    const vf32 from_b = (vf32)((vu32)indices << 28);
    return (vi32)__builtin_ia32_blendvps256((vf32)permute_32(a, indices), (vf32)permute_32(b, indices), from_b);
}

RW_INLINE vi32 compact_8(vi32 v) { return permute_32(permute_bytes(v, splat_i32(0x0c080400)), (vi32){0, 4}); }

RW_INLINE vi32 compact_16(vi32 v) {
    const ri64 blocks = (ri64)permute_bytes(v, (vi32)splat_ri64(0x0d0c090805040100));
    return (vi32)RW_SHUFFLE(ri64, blocks, blocks, 0, 2, 1, 3);
}
