// Joining partial states: within a thread, a warp, a block and a grid. Every order is fixed, so a call repeats exactly.
//
// A State has `identity()` and `join(a, b)`, and is a whole number of 32-bit words. The LANES threads that share a
// row are SPACING apart in their block.

extern __shared__ __align__(16) u8 shared_memory[];

namespace rw {

constexpr int WARP = 32;
constexpr u32 WHOLE_WARP = 0xffffffff;

// Asked afresh for each row. Otherwise the compiler would work out all that depends only on a thread's columns before
// the first row, and hold it in registers, though most blocks have only one row.
RW_INLINE u32 thread() {
    u32 number = threadIdx.x;
    forget(number);
    return number;
}

// The states of the N adjacent rows that one thread works on.
template <class State, int N> struct Rows {
    State row[N];

    static RW_INLINE Rows identity() {
        Rows rows;
        RW_UNROLL for (int e = 0; e < N; ++e) rows.row[e] = State::identity();
        return rows;
    }
    static RW_INLINE Rows join(Rows a, const Rows& b) {
        RW_UNROLL for (int e = 0; e < N; ++e) a.row[e] = State::join(a.row[e], b.row[e]);
        return a;
    }
};

// Joins any number of states in short runs, and the runs pairwise, so that rounding error does not grow with their
// number. `levels` is a binary counter of finished runs. It is indexed at run time, and so is kept apart from what must
// stay in registers.
template <class State, int RUN> struct Cascade {
    State* levels;
    State run = State::identity();
    u64 count = 0;

    RW_INLINE void add(const State& state) {
        if (count && count % RUN == 0) {
            int level = 0;
            RW_NO_UNROLL for (u64 runs = count / RUN; runs % 2 == 0; runs /= 2) run = State::join(levels[level++], run);
            levels[level] = run;
            run = State::identity();
        }
        run = State::join(run, state);
        ++count;
    }
    RW_INLINE State total() {
        int level = 0;
        RW_NO_UNROLL for (u64 runs = count ? (count - 1) / RUN : 0; runs; runs /= 2, ++level)
            if (runs % 2) run = State::join(levels[level], run);
        return run;
    }
};

template <class State> RW_INLINE State shuffle(State state, int source) {
    u32 words[sizeof state / 4];
    memcpy(words, &state, sizeof state);
    RW_UNROLL for (u32& word : words) word = __shfl_sync(WHOLE_WARP, word, source);
    memcpy(&state, words, sizeof state);
    return state;
}

// Leaves the join of LANES threads of one warp in the first of them.
template <int LANES, int SPACING, class State> RW_INLINE State join_to_first(State state) {
    RW_UNROLL for (int distance = SPACING; distance < LANES * SPACING; distance *= 2)
        state = State::join(state, shuffle(state, threadIdx.x % WARP ^ distance));
    return state;
}

// Gives every lane the same bits, though a join may round differently with its operands swapped.
// All the threads of the block must call it. Lanes in several warps meet at the start of shared memory.
template <int LANES, int SPACING, class State> RW_INLINE State join_lanes(State state) {
    constexpr int NEAR = SPACING >= WARP ? 1 : LANES * SPACING <= WARP ? LANES : WARP / SPACING;  // Lanes in one warp.
    constexpr int WARPS = LANES / NEAR;
    const int lane = threadIdx.x / SPACING % LANES;
    state = join_to_first<NEAR, SPACING>(state);
    if constexpr (WARPS > 1) {
        State* const of_warp = reinterpret_cast<State*>(shared_memory) + threadIdx.x % SPACING;
        if (lane % NEAR == 0) of_warp[lane / NEAR * SPACING] = state;
        __syncthreads();  // Every warp has written its state.
        state = lane % NEAR < WARPS ? of_warp[lane % NEAR * SPACING] : State::identity();
        RW_NO_UNROLL for (int warp = lane % NEAR + NEAR; warp < WARPS; warp += NEAR)
            state = State::join(state, of_warp[warp * SPACING]);
        __syncthreads();  // Every warp has read, so the next join may write.
        state = join_to_first<(WARPS < NEAR ? WARPS : NEAR), SPACING>(state);
    }
    if constexpr (NEAR > 1) state = shuffle(state, threadIdx.x % WARP - lane % NEAR * SPACING);
    return state;
}

// Joins the states that an earlier launch left, `stride` apart, for the parts of a split row.
template <int LANES, int SPACING, class State> RW_INLINE State join_parts(const State* of_part, i64 parts, i64 stride) {
    State state = State::identity();
    RW_NO_UNROLL for (i64 part = threadIdx.x / SPACING % LANES; part < parts; part += LANES)
        state = State::join(state, of_part[part * stride]);
    return join_lanes<LANES, SPACING>(state);
}

// Whether the flag is set for any row whose threads meet this one's in `join_lanes`. A row's own lanes agree.
template <int LANES, int SPACING, int ROWS> RW_INLINE bool any_row(const bool (&flags)[ROWS]) {
    bool any = false;
    RW_UNROLL for (const bool flag : flags) any |= flag;
    if constexpr (LANES == 1 || (SPACING == 1 && LANES >= WARP)) return any;
    else if constexpr (LANES * SPACING <= WARP) return __any_sync(WHOLE_WARP, any);
    else return __syncthreads_or(any);
}

// Orders the shared-memory accesses of the threads that share a row, which lie within LANES adjacent ones.
template <int LANES> RW_INLINE void sync_lanes() {
    if constexpr (LANES > WARP) __syncthreads();
    else __syncwarp();
}

}  // namespace rw
