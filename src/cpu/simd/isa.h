/* What each ISA supplies; everything else is written once, on top. For t in f32 and rf64:
 *
 *   sqrt_t, floor_t, ceil_t, trunc_t, rint_t, maximum_t, minimum_t    as in the op table
 *   fma_t(a, b, c)                         a * b + c, with one rounding where the ISA can
 *   at_least_t(x, limit), at_most_t        a clamp that lets a NaN in x through
 *
 *   maximum_t, minimum_t                   for the integer types that have an instruction
 *   any_lane, all_lanes, cast_f32_i32, load_first_i32, store_first_i32, bypass_i32, bypass_fence
 *   permute_32(v, indices)                 lane i is v[indices[i] mod RW_LANES]
 *   permute2_32(a, b, indices)             the same from a:b, mod 2 * RW_LANES
 *   permute_bytes(v, indices)              bytes within each 128 bits (not SSE2)
 *   widen_i8, widen_u8, widen_i16, widen_u16, and in hardware (not SSE2) widen_f16 and compact_f16
 *   compact_8, compact_16                  each lane's low bits, packed at the start of the register
 *   promote_f32, promote_i32               the low half of the lanes, as float64
 *   extend_i32, extend_u32                 the low half of the lanes, as 64-bit integers
 *   demote_f32, demote_i32                 float64 lanes rounded, or truncated, into the low half
 */
#pragma once

#include "types.h"

#if RW_AVX512
#include "isa_avx512.h"
#elif RW_AVX2
#include "isa_avx2.h"
#elif RW_SSE2
#include "isa_sse2.h"
#else
#include "isa_neon.h"
#endif
