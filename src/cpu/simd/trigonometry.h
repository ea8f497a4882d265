/* sin, cos, tan and their inverses, for each_float.h. */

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

/* The angle is a whole number of quarter turns, plus or minus the arctangent of the smaller side over the larger. */
RW_INLINE Vector T(arctan2)(Vector y, Vector x) {
    const Vector up = T(absolute)(y), along = T(absolute)(x);
    const Mask is_steep = (Mask)(up > along), is_left = (Mask)x < 0;
    const Vector quotient = T(select)(is_steep, along, up) / T(select)(is_steep, up, along);
    const Vector r = T(select)((Mask)(up == along), (Vector)((Mask)SPLAT(1) & (Mask)(up != 0)), quotient);
    const Vector square = r * r;
    /* The signs alternate, so the largest terms would cancel if they were summed in two chains. */
    Vector series = T(polynomial)(square, T(ATAN) + 4, sizeof T(ATAN) / sizeof(Lane) - 4);
    RW_UNROLL for (int i = 3; i >= 0; i--) series = FMA(series, square, SPLAT(T(ATAN)[i]));
    const Vector angle = FMA(r * square, series, r);
    const Vector turns = T(select)(is_steep, SPLAT(1), (Vector)((Mask)SPLAT(2) & is_left));
    const Vector part = T(select)(is_steep ^ is_left, -angle, angle);
    const Lane high = (Lane)1.5707963267948966, low = (Lane)(1.5707963267948966 - high + 6.123233995736766e-17);
    return T(copysign)(FMA(turns, SPLAT(high), FMA(turns, SPLAT(low), part)), y);
}

RW_INLINE Vector T(arctan)(Vector x) { return T(arctan2)(x, SPLAT(1)); }

/* sqrt(1 - x^2). Without FMA the square's rounding would be all that is left of it near 1. */
RW_INLINE Vector T(other_side)(Vector x) {
#if RW_SSE2
    const Vector size = T(absolute)(x), gap = 1 - size;
    return T(sqrt)(T(select)((Mask)(size < (Lane)0.5), 1 - x * x, 2 * gap - gap * gap));
#else
    return T(sqrt)(FMA(-x, x, SPLAT(1)));
#endif
}

RW_INLINE Vector T(arcsin)(Vector x) { return T(arctan2)(x, T(other_side)(x)); }
RW_INLINE Vector T(arccos)(Vector x) { return T(arctan2)(T(other_side)(x), x); }
