/* power and hypot, for each_float.h. */

/* log x for x >= 0, to about 10 bits more than the type has. `high` alone is within 0.1%, or infinite, or NaN. */
RW_INLINE T(Sum) T(long_log)(Vector x) {
    const T(Binary) parts = T(split)(x);
    /* log m = log(1 + r) - log(reciprocal), where the reciprocal has so few bits that r is exact. */
    const Bits entry = (Bits)FMA(parts.m, SPLAT(20), SPLAT(ROUNDER));
    const Vector r = T(unrounded_fma)(parts.m, T(look_up)(T(RECIPROCALS), entry), SPLAT(-1));
    const Vector coarse = FMA(parts.n, SPLAT(LN2_HIGH), T(look_up)(T(LOGS_HIGH), entry));
    const Vector coarse_lost = FMA(parts.n, SPLAT(LN2_LOW), T(look_up)(T(LOGS_LOW), entry));
    const Vector slope = r * (Lane)-0.5, fine = FMA(slope, r, r), fine_lost = T(unrounded_fma)(slope, r, r - fine);
    const T(Sum) sum = T(long_sum)(coarse, fine);
    const Vector lost = sum.low + (fine_lost + coarse_lost);
    return (T(Sum)){sum.high, FMA(r * r * r, T(polynomial)(r, RW_TERMS(T(LOG1P_16))), lost)};
}

/* exp(high + low) for |high| <= EXP_NORMAL. Only the last rounding counts, so a result that is a float is exact. */
RW_INLINE Vector T(exp_of_sum)(Vector high, Vector low) {
    T(Reduced) parts = T(reduce)(high, RW_BASE_E, 16, 0);
    parts.r += low;
    const T(Factors) f = T(factor_by_sixteenths)(parts);
    const Vector unscaled = f.power + FMA(f.excess, f.power, T(look_up)(T(POWERS_16_LOW), parts.code));
    return (Vector)((Bits)unscaled + (parts.code >> 4 << FRACTION_BITS));
}

/* Makes x^y of `size`, which is |x|^y where `estimate`, roughly its logarithm, is within EXP_NORMAL. */
RW_OUT_OF_LINE Vector T(finish_power)(Vector x, Vector y, Vector size, Vector estimate) {
    const Mask is_far_out = (Mask)(T(absolute)(estimate) > EXP_LIMIT + 1);
    const Mask is_known = is_far_out | (Mask)(T(absolute)(estimate) <= EXP_NORMAL);
    size = T(select)(is_far_out, (Vector)((Mask)SPLAT(RW_INFINITY) & (Mask)(estimate > 0)), size);
    const Mask is_integer = (Mask)(T(rint)(y) == y), is_odd = is_integer & (Mask)(T(rint)(y / 2) != y / 2);
    const Mask is_undefined = (Mask)(x < 0) & (Mask)(x > -RW_INFINITY) & ~is_integer;
    const Vector result = (Vector)((Mask)size | (T(sign_bit)(x) & is_odd) | is_undefined);
    return IS_RARE(~is_known) ? T(mend2)(result, ~is_known, LIBM(pow), x, y) : result;
}

RW_INLINE Vector T(power)(Vector x, Vector y) {
    const T(Sum) uneven = T(long_log)(T(absolute)(x)), logarithm = T(long_sum)(uneven.high, uneven.low);
    const Vector high = y * logarithm.high, low = FMA(y, logarithm.low, T(unrounded_fma)(y, logarithm.high, -high));
    const Vector size = T(exp_of_sum)(high, low);
    /* `high` is NaN for a zero or infinite x. */
    const Mask is_plain = (Mask)(T(absolute)(high) <= EXP_NORMAL) & (Mask)(x > 0);
    return IS_RARE(~is_plain) ? T(finish_power)(x, y, size, y * uneven.high) : size;
}

RW_INLINE Vector T(hypot)(Vector x, Vector y) {
    const Vector squares = FMA(x, x, y * y), result = T(sqrt)(squares);
    const Mask is_tiny = (Mask)(squares < T(smallest_normal)() * 256) & (Mask)((Vector)((Mask)x | (Mask)y) != 0);
    const Mask is_extreme = is_tiny | ~(Mask)(squares < RW_INFINITY);
    return IS_RARE(is_extreme) ? T(mend2)(result, is_extreme, LIBM(hypot), x, y) : result;
}

/* One step of Newton's method mends what the logarithm lost. */
RW_INLINE Vector T(cbrt)(Vector x) {
    const Vector size = T(absolute)(x), guess = T(exp)(T(log)(size) * (Lane)(1.0 / 3));
    const Vector root = FMA(size / (guess * guess) - guess, SPLAT(1.0 / 3), guess);
    return T(select)((Mask)(root == root), T(copysign)(root, x), x);
}
