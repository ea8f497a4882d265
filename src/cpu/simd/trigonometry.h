/* sin, cos and tan, for each_float.h. */

#define RW_LATER_PARTS(i) RW_UNROLL for (size_t i = 1; i < sizeof T(HALF_PI) / sizeof(Lane); i++)

/* k is the nearest number of quarter turns in |x|, and is also in the low bits of `quadrant`. r is exactly |x| less k
 * times the first part of pi / 2. */
typedef struct { Vector k, r; Bits quadrant; } T(Angle);

RW_INLINE T(Angle) T(reduce_angle)(Vector x) {
    const Vector size = T(absolute)(x);
    const Vector code = FMA(size, SPLAT(0.6366197723675814), SPLAT(ROUNDER)), k = code - (Lane)ROUNDER;
    return (T(Angle)){k, FMA(k, SPLAT(-T(HALF_PI)[0]), size), (Bits)code};
}

/* A mask for odd numbers, and a sign bit for them. */
RW_INLINE Mask T(is_odd)(Bits k) { return -(Mask)(k & 1); }
RW_INLINE Mask T(sign_if_odd)(Bits k) { return (Mask)(k << (8 * sizeof(Lane) - 1)); }

/* sin(|x| + quarter_turns pi / 2) */
RW_INLINE Vector T(turned_sine)(Vector x, int quarter_turns) {
    const T(Angle) angle = T(reduce_angle)(x);
    Vector r = angle.r;
    RW_LATER_PARTS(i) r = FMA(angle.k, SPLAT(-T(HALF_PI)[i]), r);
    const Vector square = r * r;
    const Vector sine = FMA(r * square, T(polynomial)(square, RW_TERMS(T(SIN))), r);
    const Vector cosine = FMA(square, T(polynomial)(square, RW_TERMS(T(COS))), SPLAT(1));
    const Bits quadrant = angle.quadrant + quarter_turns;
    return (Vector)((Mask)T(select)(T(is_odd)(quadrant), cosine, sine) ^ T(sign_if_odd)(quadrant >> 1));
}

RW_INLINE Vector T(sin)(Vector x) {
    const Vector result = (Vector)((Mask)T(turned_sine)(x, 0) ^ T(sign_bit)(x));
    return T(mend_beyond)(result, ANGLE_LIMIT, LIBM(sin), x);
}

RW_INLINE Vector T(cos)(Vector x) { return T(mend_beyond)(T(turned_sine)(x, 1), ANGLE_LIMIT, LIBM(cos), x); }

/* A quotient adds up the errors of sine and cosine, so here they take in what the reduction lost. */
RW_INLINE Vector T(tan)(Vector x) {
    const T(Angle) angle = T(reduce_angle)(x);
    Vector r = angle.r, lost = {0};
    RW_LATER_PARTS(i) {
        const Vector part = SPLAT(-T(HALF_PI)[i]), product = angle.k * part;
        const T(Sum) sum = T(long_sum)(r, product);
        lost += sum.low + FMA(angle.k, part, -product);
        r = sum.high;
    }
    const Vector square = r * r;
    const Vector sine_excess = FMA(r * square, T(polynomial)(square, RW_TERMS(T(SIN))), lost);
    const Vector cosine_excess = FMA(square, T(polynomial)(square, RW_TERMS(T(COS))), -r * lost);
    const Vector sine = r + sine_excess, cosine = 1 + cosine_excess;
    /* In even quadrants sine / cosine is up to 3 ULP off, so only what it adds to r is divided. */
    const Mask is_odd = T(is_odd)(angle.quadrant), sign = T(sign_if_odd)(angle.quadrant) ^ T(sign_bit)(x);
    const Vector numerator = T(select)(is_odd, cosine, FMA(-r, cosine_excess, sine_excess));
    const Vector result = (Vector)((Mask)r & ~is_odd) + numerator / T(select)(is_odd, sine, cosine);
    return T(mend_beyond)((Vector)((Mask)result ^ sign), ANGLE_LIMIT, LIBM(tan), x);
}
