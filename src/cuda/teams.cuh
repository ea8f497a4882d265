// The threads that work on one row, in a kernel that keeps whole rows in strips. All of a team must reach each of its
// methods together, and each gets the same answer, so they also agree on every loop's condition.

namespace rw {

// The adjacent columns that a thread takes when it sorts or scans. It is odd, so the lanes meet in no bank.
constexpr int PIECE = 7;

// Gives each of a warp's first COUNT lanes the Parts up to its own, which `then` joins in order.
template <int COUNT, class Part> RW_INLINE Part scan_warp(Part part) {
    const int lane = threadIdx.x % WARP;
    RW_UNROLL for (int distance = 1; distance < COUNT; distance *= 2) {
        const Part before = shuffle(part, maximum(lane - distance, 0));
        if (lane >= distance) part = before.then(part);
    }
    return part;
}

// A lane's share of a scan.
template <class Part> struct Scanned {
    Part before;  // The parts of the lanes before it. It means nothing for the first lane.
    Part all;
};

// One thread, one warp, or all of a block.
template <int LANES> struct Team {
    static constexpr bool IS_ALONE = LANES == 1;

    RW_INLINE int lane() const { return threadIdx.x % LANES; }
    RW_INLINE int lanes() const { return LANES; }
    RW_INLINE void sync() const {
        if constexpr (!IS_ALONE) sync_lanes<LANES>();
    }
    template <class State> RW_INLINE State join(State state) const { return join_lanes<LANES, 1>(state); }

    template <class Part> RW_INLINE Scanned<Part> scan(Part part) const {
        constexpr int WARPS = LANES / WARP;
        const int warp = lane() / WARP, near = lane() % WARP;
        part = scan_warp<WARP>(part);
        const Part earlier_lanes = shuffle(part, maximum(near - 1, 0));
        if constexpr (WARPS == 1) return {earlier_lanes, shuffle(part, WARP - 1)};
        Part* const of_warp = reinterpret_cast<Part*>(shared_memory);
        if (near == WARP - 1) of_warp[warp] = part;
        __syncthreads();  // Every warp has written its parts.
        Part warps = of_warp[near % WARPS];
        __syncthreads();  // Every warp has read, so the next scan may write.
        warps = scan_warp<WARPS>(warps);
        const Part earlier_warps = shuffle(warps, maximum(warp - 1, 0));
        const Part before = !warp ? earlier_lanes : near ? earlier_warps.then(earlier_lanes) : earlier_warps;
        return {before, shuffle(warps, WARPS - 1)};
    }
};

// The gridDim.y blocks of a cooperative launch that share a row. There are at most LANES of them.
template <int LANES> struct SplitTeam {
    static constexpr bool IS_ALONE = false;
    u64* arrivals;  // At every barrier so far. An earlier launch has set it to 0.
    u8* meeting;    // Room for one state of each block.
    u64 expected = 0;

    RW_INLINE int lane() const { return blockIdx.y * LANES + threadIdx.x; }
    RW_INLINE int lanes() const { return gridDim.y * LANES; }
    RW_INLINE void sync() {
        expected += gridDim.y;
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicAdd(arrivals, 1);
            while (*static_cast<volatile u64*>(arrivals) < expected) __nanosleep(20);
            __threadfence();
        }
        __syncthreads();
    }

    template <class State> RW_INLINE State join(State state) {
        state = Team<LANES>().join(state);
        const State theirs = exchange(state);
        return Team<LANES>().join(threadIdx.x < gridDim.y ? theirs : State::identity());
    }

    template <class Part> RW_INLINE Scanned<Part> scan(Part part) {
        const Scanned<Part> within = Team<LANES>().scan(part);
        const Part theirs = exchange(within.all), blocks = Team<LANES>().scan(theirs).before;
        Part* const told = reinterpret_cast<Part*>(shared_memory);
        if (threadIdx.x == blockIdx.y) told[0] = blocks;
        if (threadIdx.x == gridDim.y - 1) told[1] = blocks.then(theirs);
        __syncthreads();
        const Part earlier_blocks = told[0], all = told[1];
        __syncthreads();
        return {!blockIdx.y ? within.before : threadIdx.x ? earlier_blocks.then(within.before) : earlier_blocks, all};
    }

    // Gives each thread the state of the block that has its number, if there is one.
    template <class State> RW_INLINE State exchange(State state) {
        State* const of_block = reinterpret_cast<State*>(meeting);
        if (threadIdx.x == 0) of_block[blockIdx.y] = state;
        sync();  // Every block has written its state.
        if (threadIdx.x < gridDim.y) state = of_block[threadIdx.x];
        sync();  // Every block has read, so the next may be written.
        return state;
    }
};

// Gives each lane its share of the numbers below `count`.
template <class Team, class Column, class Visit> RW_INLINE void for_each(const Team& team, Column count, Visit visit) {
    for (Column each = team.lane(); each < count; each += team.lanes()) visit(each);
}

// The join of a row's states. `update(state, column)` adds one column. With no LEVELS, a lane's columns make one chain.
template <class State, int LEVELS, int CHAIN, int RUN, class Team, class Column, class Update>
RW_INLINE State fold(Team& team, Column length, Update update) {
    State total = State::identity();
    if constexpr (LEVELS == 0) {
        for_each(team, length, [&](Column column) { update(total, column); });
    } else {
        State levels[LEVELS];
        Cascade<State, RUN> cascade{levels};
        RW_NO_UNROLL for (Column column = team.lane(); column < length;) {
            State chain = State::identity();
            for (int link = 0; link < CHAIN && column < length; ++link, column += team.lanes()) update(chain, column);
            cascade.add(chain);
        }
        total = cascade.total();
    }
    return team.join(total);
}

}  // namespace rw
