// The terms of softmax and its relatives, exp(z - maximum), and their sums.

namespace rw {

#ifdef __CUDA_ARCH__
RW_INLINE f32 rough_exp2(f32 a) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(a));
    return a;
}
#endif

// Two instructions in place of eight, for results of 16 bits. It is within 1e-5, but gives 0 below 2**-126.
RW_INLINE f32 rough_exp(f32 a) { return rough_exp2(multiply(a, 1.442695041f)); }
RW_INLINE f64 rough_exp(f64 a) { return exp(a); }

// The elements of one row that a thread has at hand. Those beyond the row's ends stay as they start, and add nothing.
template <class T, int N> struct Block {
    T values[N];

    RW_INLINE Block() {
        RW_UNROLL for (T& value : values) value = -RW_INFINITY;
    }
};

template <class T> struct ShiftedSums {
    T top, total, lesser;  // The last leaves out the terms of 1.
};

template <bool IS_ROUGH, class T, int N> RW_INLINE ShiftedSums<T> shifted_sums(const Block<T, N>& block) {
    // Several chains, so that rounding error stays that of a short one.
    constexpr int CHAINS = N < 16 ? 1 : N / 8;
    T top = block.values[0], totals[CHAINS], lessers[CHAINS] = {};
    RW_UNROLL for (int e = 1; e < N; ++e) top = maximum(top, block.values[e]);
    const T shift = absolute(top) < RW_INFINITY ? top : 0;
    RW_UNROLL for (int e = 0; e < N; ++e) {
        const T shifted = subtract(block.values[e], shift), term = IS_ROUGH ? rough_exp(shifted) : exp(shifted);
        totals[e % CHAINS] = e < CHAINS ? term : add(totals[e % CHAINS], term);
        if (term < 1) lessers[e % CHAINS] = add(lessers[e % CHAINS], term);
    }
    RW_UNROLL for (int chain = 1; chain < CHAINS; ++chain)
        totals[0] = add(totals[0], totals[chain]), lessers[0] = add(lessers[0], lessers[chain]);
    return {top, totals[0], lessers[0]};
}

}  // namespace rw
