/* Steps that several functions take, for each_float.h. */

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

/* x + x^2 p(x), the shape of expm1 and log1p near zero. */
RW_INLINE Vector T(past_linear)(Vector x, const Lane *coefficients, int count) {
    return FMA(x * x, T(polynomial)(x, coefficients, count), x);
}

RW_INLINE Vector T(clamp)(Vector x, Lane low, Lane high) {
    return T(at_most)(T(at_least)(x, T(splat)(low)), T(splat)(high));
}

RW_INLINE Vector T(smallest_normal)(void) { return (Vector)(((Bits){0} + 1) << FRACTION_BITS); }

/* Lane i is table[entries[i] mod 16]. */
RW_INLINE Vector T(look_up)(const Lane table[16], Bits entries) {
#if RW_AVX512 && FRACTION_BITS == 52
    return permute2_rf64((rf64)load_i32(table), (rf64)load_i32(table + 8), (ri64)entries);
#elif RW_AVX512
    return (vf32)permute_32(load_i32(table), (vi32)entries);
#elif RW_AVX2 && FRACTION_BITS == 23
    return (vf32)permute2_32(load_i32(table), load_i32(table + 8), (vi32)entries);
#else
#define RW_TABLE_ENTRY(lane) table[entries[lane] & 15]
#if FRACTION_BITS == 52
    return (rf64){RW_EACH_64(RW_TABLE_ENTRY)};
#else
    return (vf32){RW_EACH_32(RW_TABLE_ENTRY)};
#endif
#endif
}

/* A number that needs more bits than a lane has. */
typedef struct { Vector high, low; } T(Sum);

/* Exact, where `larger` is that, or has no bits below the last of `smaller`. */
RW_INLINE T(Sum) T(long_sum)(Vector larger, Vector smaller) {
    const Vector high = larger + smaller;
    return (T(Sum)){high, larger - high + smaller};
}

/* a * b + c, where c nearly cancels the product. Without FMA, products of half as many bits are exact. */
RW_INLINE Vector T(unrounded_fma)(Vector a, Vector b, Vector c) {
#if RW_SSE2
    const Bits top = ~(Bits){0} << (FRACTION_BITS / 2 + 1);
    const Vector a_top = (Vector)((Bits)a & top), b_top = (Vector)((Bits)b & top);
    return a_top * b_top + c + a_top * (b - b_top) + (a - a_top) * b;
#else
    return FMA(a, b, c);
#endif
}

/* `result`, with the marked lanes from a function of the math library. */
RW_OUT_OF_LINE Vector T(mend1)(Vector result, Mask marked, Lane (*function)(Lane), Vector x) {
    for (size_t i = 0; i < sizeof x / sizeof(Lane); i++)
        if (marked[i]) result[i] = function(x[i]);
    return result;
}

RW_OUT_OF_LINE Vector T(mend2)(Vector result, Mask marked, Lane (*function)(Lane, Lane), Vector x, Vector y) {
    for (size_t i = 0; i < sizeof x / sizeof(Lane); i++)
        if (marked[i]) result[i] = function(x[i], y[i]);
    return result;
}

RW_INLINE Vector T(mend_beyond)(Vector result, Lane limit, Lane (*function)(Lane), Vector x) {
    const Mask is_beyond = (Mask)(T(absolute)(x) > limit);
    return IS_RARE(is_beyond) ? T(mend1)(result, is_beyond, function, x) : result;
}
