/* The inner loops of measure_ulp.py, built once for each ISA. COUNT floats at a time stay in the first-level cache. */
#include "simd.h"

enum { COUNT = 2048 };
typedef void Evaluate(u32 first, f32 *results);

RW_INLINE vf32 floats_from(u32 bits) { return (vf32)iota_i32((i32)bits); }

/* As ulp_errors in tests/support/vector_math.py. */
RW_INLINE vf32 ulp_errors(vf32 actual, vf64 exact) {
    const vf32 rounded = cast_f64_f32(exact);
    const vf64 size = maximum_f64(absolute_f64(exact), splat_f64(0x1p-126));
    /* For size in [2^e, 2^(e + 1)), this is 2^(23 - e). */
    const vi64 exponent = bitwise_and_i64(bits_f64_i64(size), splat_i64(0x7ffLL << 52));
    const vf64 per_ulp = bits_i64_f64(subtract_i64(splat_i64((2046LL + 23) << 52), exponent));
    const vf32 errors = absolute_f32(cast_f64_f32(multiply_f64(subtract_f64(cast_f32_f64(actual), exact), per_ulp)));
    const vbool is_finite = absolute_f32(rounded) < RW_INFINITY;
    const vbool same_special = ~is_finite & ((actual == rounded) | ((actual != actual) & (rounded != rounded)));
    const vbool comparable = is_finite & (actual == actual) & (((vi32)actual ^ (vi32)rounded) >= 0);
    return where_f32(same_special, splat_f32(0), where_f32(comparable, errors, splat_f32(RW_INFINITY)));
}

/* Puts in worst[i] the largest error of candidates[i] over every float32, against the float64 version. It leaves out
 * magnitudes from `end` on, where every ISA calls the math library. */
#define MEASURE_BELOW(name, end)                                                                              \
    void evaluate_##name(u32 first, f32 *results) {                                                           \
        for (u32 i = 0; i < COUNT; i += RW_LANES) store_f32(results + i, name##_f32(floats_from(first + i))); \
    }                                                                                                         \
    void sweep_##name(Evaluate **candidates, int candidate_count, f32 *worst) {                               \
        _Alignas(64) f64 exact[COUNT];                                                                        \
        for (u64 first = 0; first < 1ULL << 32; first += COUNT) {                                             \
            if (__builtin_fabsf(floats_from((u32)first)[0]) >= (end)) continue;                               \
            for (u32 i = 0; i < COUNT; i += RW_LANES)                                                         \
                store_f64(exact + i, name##_f64(cast_f32_f64(floats_from((u32)first + i))));                  \
            for (int i = 0; i < candidate_count; i++) compare(candidates[i], (u32)first, exact, worst + i);   \
        }                                                                                                     \
    }
#define MEASURE(name) MEASURE_BELOW(name, RW_NAN)

static void compare(Evaluate *candidate, u32 first, const f64 *exact, f32 *worst) {
    _Alignas(64) f32 results[COUNT];
    candidate(first, results);
    vf32 largest = splat_f32(*worst);
    for (int i = 0; i < COUNT; i += RW_LANES)
        largest = maximum_f32(largest, ulp_errors(load_f32(results + i), load_f64(exact + i)));
    for (int i = 0; i < RW_LANES; i++)
        if (largest[i] > *worst) *worst = largest[i];
}

MEASURE(exp)
MEASURE(expm1)
MEASURE(log)
MEASURE(log1p)
MEASURE(tanh)
MEASURE(erf)
MEASURE(sigmoid)
MEASURE(rsqrt)
MEASURE(exp2)
MEASURE(log2)
MEASURE(log10)
MEASURE(arcsin)
MEASURE(arccos)
MEASURE(arctan)
MEASURE(cbrt)
MEASURE_BELOW(sin, 0x1.01p20f)
MEASURE_BELOW(cos, 0x1.01p20f)
MEASURE_BELOW(tan, 0x1.01p20f)
MEASURE_BELOW(sinh, 85)
MEASURE_BELOW(cosh, 85)
