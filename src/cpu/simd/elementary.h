/* The math that float32 and float64 share, over one register. math_f32.h and math_f64.h each include this, with:
 *
 *   T(name)                            name with the type's suffix
 *   Lane, Vector, Mask, Bits           the scalar, its register, and the signed and unsigned integer registers
 *   FRACTION_BITS, BIAS                of the format
 *   LN2_HIGH, LN2_LOW                  ln 2 in two parts; the first times any exponent is exact
 *   EXP_NORMAL, EXP_LIMIT              exp is well inside the normal range up to the first; 0 or inf past the second
 *   ERF_LIMIT                          erf rounds to 1 from here on
 *   T(EXPM1), T(ERF), T(LOG_ERFC)      coefficients, lowest power first, from scripts/fit_polynomials.py
 *   T(factor_exp), T(log1p_reduced)    declared below, and defined there
 *
 * A lane's result never depends on its neighbours. docs/vector-math.md has the errors.
 */

#define RW_TERMS(coefficients) coefficients, sizeof coefficients / sizeof *coefficients
#define SPLAT(value) T(splat)((Lane)(value))
#define FMA T(fma)
#define LN2 0.6931471805599453
/* Adding this rounds to an integer, and leaves that in the low bits. */
#define ROUNDER (1.5 * ((u64)1 << FRACTION_BITS))

/* exp(x) = power * (1 + excess). On AVX-512 a further factor 2^floor(n) stays apart; elsewhere it is in the bits of
 * `power`, which wrap if it is out of range. */
typedef struct { Vector power, excess, n; } T(Factors);
RW_INLINE T(Factors) T(factor_exp)(Vector x);

/* log(1 + f) for f in [-0.25, 0.5]. */
RW_INLINE Vector T(log1p_reduced)(Vector f);

RW_INLINE Vector T(horner)(Vector x, const Lane *coefficients, int count, int step) {
    Vector sum = T(splat)(coefficients[(count - 1) * step]);
    RW_UNROLL for (int i = count - 2; i >= 0; i--) sum = FMA(sum, x, T(splat)(coefficients[i * step]));
    return sum;
}

/* Long chains of dependent steps fill the processor's scheduler before its pipes, so a long polynomial is two
 * chains in x^2: the even powers and the odd. That is one more product, which AVX-512 is the least able to spare. */
RW_INLINE Vector T(polynomial)(Vector x, const Lane *coefficients, int count) {
    if (count < (RW_LANES == 16 ? 8 : 5)) return T(horner)(x, coefficients, count, 1);
    const Vector even = T(horner)(x * x, coefficients, (count + 1) / 2, 2);
    return FMA(T(horner)(x * x, coefficients + 1, count / 2, 2), x, even);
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

/* x + x^2 p(x), the shape of expm1 and log1p near zero. */
RW_INLINE Vector T(past_linear)(Vector x, const Lane *coefficients, int count) {
    return FMA(x * x, T(polynomial)(x, coefficients, count), x);
}

/* Without a table, power is 2^(n + exponent). */
RW_INLINE T(Factors) T(factor_by_polynomial)(Vector x, int exponent) {
    const T(Reduced) parts = T(reduce)(x, 1, BIAS + exponent);
    return (T(Factors)){(Vector)(parts.code << FRACTION_BITS), T(past_linear)(parts.r, RW_TERMS(T(EXPM1))), parts.n};
}

/* Lanes far below zero are common, as masked scores, and underflowing to zero takes a slow path in the processor
 * (2.5 times the time on Zen 4). So both versions mask those lanes instead. */
#if RW_AVX512
RW_INLINE Vector T(exp)(Vector x) {
    const T(Factors) f = T(factor_exp)(T(at_most)(x, SPLAT(EXP_LIMIT)));
    return T(scale_unless_below)(FMA(f.excess, f.power, f.power), f.n, x, SPLAT(-EXP_LIMIT));
}
#else
RW_INLINE Vector T(exp)(Vector x) {
    const Mask is_live = ~(Mask)(x < -EXP_LIMIT);
    x = (Vector)((Mask)x & is_live);
    const T(Factors) f = T(factor_exp)(x);
    Vector result = FMA(f.excess, f.power, f.power);
    const Mask is_extreme = (Mask)(T(absolute)(x) > EXP_NORMAL);
    if (__builtin_expect(any_lane((vbool)is_extreme), 0)) {
        /* A factor held back to the end lets the result overflow, or round to a subnormal. */
        const Vector held_back = T(select)((Mask)(x < 0), SPLAT(0x1p-64), SPLAT(0x1p64));
        const Vector power = (Vector)((Bits)f.power - (Bits)held_back + (Bits)SPLAT(1));
        result = T(select)(is_extreme, FMA(f.excess, power, power) * held_back, result);
        result = T(select)((Mask)(x > EXP_LIMIT), SPLAT(RW_INFINITY), result);
    }
    return (Vector)((Mask)result & is_live);
}
#endif

/* expm1(x) / 2, for x from -40 to just past overflow: halving keeps 2^n finite. Tiny x loses its last bit. */
RW_INLINE Vector T(half_expm1)(Vector x) {
    const T(Factors) f = T(factor_by_polynomial)(x, -1);
    return FMA(f.excess, f.power, f.power - (Lane)0.5);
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
    const Vector numerator = T(select)((Mask)(x < 0), small, SPLAT(1)), quotient = numerator / (small + 1);
#if RW_AVX512
    /* Here the quotient alone is up to 3.09 ULP off. This step scales its own roundings down by `small`. */
    return FMA(-small, quotient, numerator);
#else
    return quotient;
#endif
}

RW_INLINE Vector T(erf)(Vector x) {
    const Vector size = T(at_most)(T(absolute)(x), SPLAT(ERF_LIMIT));
    const Vector near_zero = FMA(size, T(polynomial)(size * size, RW_TERMS(T(ERF))), size);
    const Vector tail = 1 - T(exp)(T(polynomial)(size - 1, RW_TERMS(T(LOG_ERFC))));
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
#undef EXP_NORMAL
#undef EXP_LIMIT
#undef ERF_LIMIT
