/* The math that float32 and float64 share, over one register. math_f32.h and math_f64.h each include this, with:
 *
 *   T(name)                            name with the type's suffix
 *   Lane, Vector, Mask, Bits           the scalar, its register, and the signed and unsigned integer registers
 *   FRACTION_BITS, BIAS                of the format
 *   LN2_HIGH, LN2_LOW                  ln 2 in two parts; the first times any exponent is exact
 *   EXP_LIMIT                          exp is 0 or infinite well before this, and 2^n is still two normal factors
 *   ERF_LIMIT                          erf rounds to 1 from here on
 *   T(EXPM1), T(ERF), T(LOG_ERFC)      coefficients, lowest power first, from scripts/fit_polynomials.py
 *   T(exp), T(log1p_reduced)           declared below, and defined there
 *
 * Nothing branches, so a lane's result and cost do not depend on its neighbours. docs/vector-math.md has the errors.
 */

#define SPLAT(value) T(splat)((Lane)(value))
#define FMA T(fma)
#define LN2 0.6931471805599453
/* Adding this rounds to an integer, and leaves that in the low bits. */
#define ROUNDER (1.5 * ((u64)1 << FRACTION_BITS))

RW_INLINE Vector T(exp)(Vector x);
/* log(1 + f) for f in [-0.25, 0.5]. */
RW_INLINE Vector T(log1p_reduced)(Vector f);

RW_INLINE Vector T(horner)(Vector x, const Lane *coefficients, int count) {
    Vector sum = T(splat)(coefficients[count - 1]);
    RW_UNROLL for (int i = count - 2; i >= 0; i--) sum = FMA(sum, x, T(splat)(coefficients[i]));
    return sum;
}

RW_INLINE Vector T(clamp)(Vector x, Lane low, Lane high) {
    return T(at_most)(T(at_least)(x, T(splat)(low)), T(splat)(high));
}

/* x = n ln 2 + r, where n is the nearest multiple of 1 / steps. The low bits of `code` are (n + offset) * steps. */
typedef struct { Vector n, r; Bits code; } T(Reduced);

RW_INLINE T(Reduced) T(reduce)(Vector x, int steps, int offset) {
    const Vector rounder = SPLAT(ROUNDER / steps + offset);
    const Vector code = FMA(x, SPLAT(1 / LN2), rounder), n = code - rounder;
    return (T(Reduced)){n, FMA(n, SPLAT(-LN2_LOW), FMA(n, SPLAT(-LN2_HIGH), x)), (Bits)code};
}

RW_INLINE Vector T(expm1_reduced)(Vector r) { return FMA(r * r, RW_POLYNOMIAL(T(horner), r, T(EXPM1)), r); }

/* exp without a table. 2^n comes as two factors, so that the result can overflow, or round once to a subnormal. */
RW_INLINE Vector T(exp_by_polynomial)(Vector x) {
    const T(Reduced) parts = T(reduce)(T(clamp)(x, -EXP_LIMIT, EXP_LIMIT), 1, 2 * BIAS);
    const Bits first = parts.code >> 1 << FRACTION_BITS, second = (parts.code << FRACTION_BITS) - first;
    return FMA(T(expm1_reduced)(parts.r), (Vector)first, (Vector)first) * (Vector)second;
}

/* expm1(x) / 2, for x from -40 to just past overflow: halving keeps 2^n finite. Tiny x loses its last bit. */
RW_INLINE Vector T(half_expm1)(Vector x) {
    const T(Reduced) parts = T(reduce)(x, 1, BIAS - 1);
    const Vector half_scale = (Vector)(parts.code << FRACTION_BITS);
    return FMA(T(expm1_reduced)(parts.r), half_scale, half_scale - (Lane)0.5);
}

RW_INLINE Vector T(expm1)(Vector x) {
    const Vector half = T(half_expm1)(T(clamp)(x, -40, (Lane)((BIAS + 1.25) * LN2)));
    return T(select)((Mask)(T(absolute)(x) < (Lane)0x1p-60), x, half + half);
}

/* tanh |x| = e / (e + 2), where e = expm1(2 |x|). */
RW_INLINE Vector T(tanh)(Vector x) {
    const Vector size = T(at_most)(T(absolute)(x), SPLAT(20));
    const Vector half = T(half_expm1)(size + size);
    return (Vector)((Mask)(half / (half + 1)) | T(sign_bit)(x));
}

/* exp(-|x|) cannot overflow, and is itself the answer where that is subnormal. */
RW_INLINE Vector T(sigmoid)(Vector x) {
    const Vector small = T(exp)(-T(absolute)(x));
    return T(select)((Mask)(x < 0), small, SPLAT(1)) / (small + 1);
}

RW_INLINE Vector T(erf)(Vector x) {
    const Vector size = T(at_most)(T(absolute)(x), SPLAT(ERF_LIMIT));
    const Vector near_zero = FMA(size, RW_POLYNOMIAL(T(horner), size * size, T(ERF)), size);
    const Vector tail = 1 - T(exp)(RW_POLYNOMIAL(T(horner), size - 1, T(LOG_ERFC)));
    return (Vector)((Mask)T(select)((Mask)(size < 1), near_zero, tail) | T(sign_bit)(x));
}

/* x = 2^n m, with m in [0.75, 1.5). For zero, infinity, NaN and negative x, n or m carries the answer. */
RW_INLINE Vector T(log)(Vector x) {
#if RW_AVX512
    const Vector m = T(mantissa)(x), n = T(exponent)(x) - T(exponent)(m);
#else
    const Mask is_subnormal = (Mask)(x < (Vector)(((Bits){0} + 1) << FRACTION_BITS));
    const Bits normal = (Bits)T(select)(is_subnormal, x * (Lane)0x1p60, x);
    const Bits shifted = normal + ((Bits)SPLAT(1) - (Bits)SPLAT(0.75));
    const Vector m = (Vector)((shifted & ~(Bits)SPLAT(-RW_INFINITY)) + (Bits)SPLAT(0.75));
    const Vector biased = (Vector)(shifted >> FRACTION_BITS | (Bits)SPLAT(ROUNDER));
    Vector n = biased - T(select)(is_subnormal, SPLAT(ROUNDER + BIAS + 60), SPLAT(ROUNDER + BIAS));
    n = T(select)((Mask)(x < RW_INFINITY), n, x);
    n = T(select)((Mask)(x == 0), SPLAT(-RW_INFINITY), (Vector)((Mask)n | (Mask)(x < 0)));
#endif
    return FMA(n, SPLAT(LN2), T(log1p_reduced)(m - 1));
}

/* log(1 + x), plus the first-order term for what rounding that sum lost. */
RW_INLINE Vector T(log1p)(Vector x) {
    const Vector sum = x + 1, lost = x - (sum - 1);
    const Vector correction = (Vector)((Mask)(lost / sum) & (Mask)(T(absolute)(lost) > 0));
    return (Vector)((Mask)(T(log)(sum) + correction) | T(sign_bit)(x));
}

RW_INLINE Vector T(rsqrt)(Vector x) { return 1 / T(sqrt)(x); }

#undef SPLAT
#undef FMA
#undef LN2
#undef ROUNDER
#undef T
#undef Lane
#undef Vector
#undef Mask
#undef Bits
#undef FRACTION_BITS
#undef BIAS
#undef LN2_HIGH
#undef LN2_LOW
#undef EXP_LIMIT
#undef ERF_LIMIT
