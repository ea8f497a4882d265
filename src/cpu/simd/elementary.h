/* Exponentials, logarithms and the functions built on them, for each_float.h. */

#ifndef RW_HAS_BASES
#define RW_HAS_BASES
enum rw_base { RW_BASE_E, RW_BASE_2 };
#endif

/* base^x = power * (1 + excess). With a table on AVX-512, a further factor 2^floor(n) stays apart; otherwise it is in
 * the bits of `power`, which wrap if it is out of range. */
typedef struct { Vector power, excess, n; } T(Factors);
RW_INLINE T(Factors) T(factor_exp)(Vector x, enum rw_base base);

/* log(1 + f) = f + left * right, for f in [-0.25, 0.5]. */
typedef struct { Vector left, right; } T(Product);
RW_INLINE T(Product) T(log1p_excess)(Vector f);

/* base^x = 2^n e^r, where n is a multiple of 1 / steps. The low bits of `code` are (n + offset) * steps. */
typedef struct { Vector n, r; Bits code; } T(Reduced);

RW_INLINE T(Reduced) T(reduce)(Vector x, enum rw_base base, int steps, int offset) {
    const Vector rounder = SPLAT(ROUNDER / steps + offset);
    const Vector code = base == RW_BASE_2 ? x + rounder : FMA(x, SPLAT(1 / LN2), rounder), n = code - rounder;
    const Vector r = base == RW_BASE_2 ? (x - n) * (Lane)LN2 : FMA(n, SPLAT(-LN2_LOW), FMA(n, SPLAT(-LN2_HIGH), x));
    return (T(Reduced)){n, r, (Bits)code};
}

/* Without a table, power is 2^(n + exponent). */
RW_INLINE T(Factors) T(factor_by_polynomial)(Vector x, enum rw_base base, int exponent) {
    const T(Reduced) parts = T(reduce)(x, base, 1, BIAS + exponent);
    return (T(Factors)){(Vector)(parts.code << FRACTION_BITS), T(past_linear)(parts.r, RW_TERMS(T(EXPM1))), parts.n};
}

/* A table of 2^(j / 16) leaves half the polynomial. 2^floor(n) stays apart. */
RW_INLINE T(Factors) T(factor_by_sixteenths)(T(Reduced) parts) {
    return (T(Factors)){T(look_up)(T(POWERS_16), parts.code), T(past_linear)(parts.r, RW_TERMS(T(EXP_16))), parts.n};
}

/* Lanes far below zero are common, as masked scores, and underflowing to zero takes a slow path in the processor
 * (2.5 times the time on Zen 4). So both versions mask those lanes instead. */
#if RW_AVX512
RW_INLINE Vector T(multiply_out)(T(Factors) f, Vector x, enum rw_base base) {
    const Vector limit = SPLAT(base == RW_BASE_2 ? -EXP_LIMIT / LN2 : -EXP_LIMIT);
    return T(scale_unless_below)(FMA(f.excess, f.power, f.power), f.n, x, limit);
}

/* Large x needs no clamp. It spoils r, but a polynomial of even degree stays positive, and an infinite n makes
 * infinity even of a NaN. */
RW_INLINE Vector T(exponential)(Vector x, enum rw_base base) {
    return T(multiply_out)(T(factor_exp)(x, base), x, base);
}

RW_INLINE Vector T(exp_in_step)(Vector x, RW_MAYBE_UNUSED int *needs_guards) { return T(exponential)(x, RW_BASE_E); }
#else
RW_INLINE Vector T(exponential)(Vector x, enum rw_base base) {
    const f64 unit = base == RW_BASE_2 ? 1 / LN2 : 1;
    const Mask is_live = ~(Mask)(x < (Lane)(-EXP_LIMIT * unit));
    x = (Vector)((Mask)x & is_live);
    const T(Factors) f = T(factor_exp)(x, base);
    Vector result = FMA(f.excess, f.power, f.power);
    const Mask is_extreme = (Mask)(T(absolute)(x) > (Lane)(EXP_NORMAL * unit));
    if (IS_RARE(is_extreme)) {
        /* A factor held back to the end lets the result overflow, or round to a subnormal. */
        const Vector held_back = T(select)((Mask)(x < 0), SPLAT(0x1p-64), SPLAT(0x1p64));
        const Vector power = (Vector)((Bits)f.power - (Bits)held_back + (Bits)SPLAT(1));
        result = T(select)(is_extreme, FMA(f.excess, power, power) * held_back, result);
        result = T(select)((Mask)(x > (Lane)(EXP_LIMIT * unit)), SPLAT(RW_INFINITY), result);
    }
    return (Vector)((Mask)result & is_live);
}

/* The same bits as exp, whose guards take a third of its time. A step goes without until it meets a lane that needs
 * them, and then keeps them: choosing for each vector took three times as long on randomly masked scores. */
RW_INLINE Vector T(exp_in_step)(Vector x, int *needs_guards) {
    if (__builtin_expect(*needs_guards, 0) || IS_RARE(T(absolute)(x) > EXP_NORMAL)) {
        *needs_guards = 1;
        return T(exponential)(x, RW_BASE_E);
    }
    const T(Factors) f = T(factor_exp)(x, RW_BASE_E);
    return FMA(f.excess, f.power, f.power);
}
#endif

RW_INLINE Vector T(exp)(Vector x) { return T(exponential)(x, RW_BASE_E); }
RW_INLINE Vector T(exp2)(Vector x) { return T(exponential)(x, RW_BASE_2); }

/* expm1(x) / 2, for x from -40 to just past overflow: halving keeps 2^n finite. Tiny x loses its last bit. */
RW_INLINE Vector T(half_expm1)(Vector x) {
    const T(Factors) f = T(factor_by_polynomial)(x, RW_BASE_E, -1);
    return FMA(f.excess, f.power, f.power - (Lane)0.5);
}

RW_INLINE Vector T(expm1)(Vector x) {
    const Vector half = T(half_expm1)(T(clamp)(x, -40, (Lane)((BIAS + 1.25) * LN2)));
    return T(select)((Mask)(T(absolute)(x) < (Lane)0x1p-60), x, half + half);
}

/* sinh |x| = h + h / (2 h + 1), where h = expm1(|x|) / 2. */
RW_INLINE Vector T(sinh)(Vector x) {
    const Vector size = T(absolute)(x), half = T(half_expm1)(size);
    const Vector result = T(select)((Mask)(size < (Lane)0x1p-60), size, half + half / (half + half + 1));
    return T(mend_beyond)((Vector)((Mask)result | T(sign_bit)(x)), EXP_NORMAL, LIBM(sinh), x);
}

RW_INLINE Vector T(cosh)(Vector x) {
    const T(Factors) f = T(factor_by_polynomial)(T(absolute)(x), RW_BASE_E, -1);
    const Vector half = FMA(f.excess, f.power, f.power);
    return T(mend_beyond)(half + (Lane)0.25 / half, EXP_NORMAL, LIBM(cosh), x);
}

/* tanh |x| = e / (e + 2), where e = expm1(2 |x|). */
RW_INLINE Vector T(tanh)(Vector x) {
    const Vector size = T(at_most)(T(absolute)(x), SPLAT(20));
    const Vector half = T(half_expm1)(size + size);
    return (Vector)((Mask)(half / (half + 1)) | T(sign_bit)(x));
}

/* exp(-|x|) cannot overflow, and is itself the answer where that is subnormal. */
RW_INLINE Vector T(sigmoid)(Vector x) {
    const Vector exponent = -T(absolute)(x);
#if RW_AVX512
    /* float32's own exp has too large an error to build on. */
    const T(Factors) f = T(factor_by_sixteenths)(T(reduce)(exponent, RW_BASE_E, 16, 0));
    const Vector small = T(multiply_out)(f, exponent, RW_BASE_E);
#else
    const Vector small = T(exp)(exponent);
#endif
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
typedef struct { Vector n, m; } T(Binary);

RW_INLINE T(Binary) T(split)(Vector x) {
#if RW_AVX512
    const Vector m = T(mantissa)(x), n = T(exponent)(x) - T(exponent)(m);
#else
    const Mask is_subnormal = (Mask)(x < T(smallest_normal)());
    const Bits normal = (Bits)T(select)(is_subnormal, x * (Lane)0x1p60, x);
    const Bits shifted = normal + ((Bits)SPLAT(1) - (Bits)SPLAT(0.75));
    const Vector m = (Vector)((shifted & ~(Bits)SPLAT(-RW_INFINITY)) + (Bits)SPLAT(0.75));
    const Vector biased = (Vector)(shifted >> FRACTION_BITS | (Bits)SPLAT(ROUNDER));
    Vector n = biased - T(select)(is_subnormal, SPLAT(ROUNDER + BIAS + 60), SPLAT(ROUNDER + BIAS));
    n = T(select)((Mask)(x < RW_INFINITY), n, x);
    n = T(select)((Mask)(x == 0), SPLAT(-RW_INFINITY), (Vector)((Mask)n | (Mask)(x < 0)));
#endif
    return (T(Binary)){n, m};
}

RW_INLINE Vector T(log)(Vector x) {
    const T(Binary) parts = T(split)(x);
    const T(Product) excess = T(log1p_excess)(parts.m - 1);
    return FMA(parts.n, SPLAT(LN2), FMA(excess.left, excess.right, parts.m - 1));
}

/* factor * log m */
RW_INLINE Vector T(scaled_log)(Vector m, f64 factor) {
    const T(Product) excess = T(log1p_excess)(m - 1);
    const Vector small = excess.left * (Lane)factor * excess.right;
#if RW_SSE2
    /* Without FMA, a power of two near the factor keeps the largest product exact. */
    const f64 lead = factor > 1 ? 1 : 0.5;
    return FMA(m - 1, SPLAT(lead), FMA(m - 1, SPLAT(factor - lead), small));
#else
    return FMA(m - 1, SPLAT(factor), small);
#endif
}

RW_INLINE Vector T(log2)(Vector x) {
    const T(Binary) parts = T(split)(x);
    return parts.n + T(scaled_log)(parts.m, 1 / LN2);
}

/* log10(2) is in two parts, so that a power of ten gives an integer. */
RW_INLINE Vector T(log10)(Vector x) {
    const T(Binary) parts = T(split)(x);
    const Vector small = FMA(parts.n, SPLAT(4.605038981195214e-06), T(scaled_log)(parts.m, 0.4342944819032518));
    return FMA(parts.n, SPLAT(0x1.344p-2), small);
}

/* log(1 + x), plus the first-order term for what rounding that sum lost. */
RW_INLINE Vector T(log1p)(Vector x) {
    const Vector sum = x + 1, lost = x - (sum - 1);
    const Vector correction = (Vector)((Mask)(lost / sum) & (Mask)(T(absolute)(lost) > 0));
    return (Vector)((Mask)(T(log)(sum) + correction) | T(sign_bit)(x));
}

RW_INLINE Vector T(rsqrt)(Vector x) { return 1 / T(sqrt)(x); }
