// Finding a few ranks of a row without sorting it, by a warp or a block. The key of a rank is found a byte at a time,
// from counts of the keys that match it so far. The counts are integers, so the order of the atomics changes no bit.

namespace rw {

constexpr int BINS = 256;  // A strip of bins has three more words, to tell the team which was chosen.

template <class Column, int N> struct Tally {
    Column counts[N];

    static RW_INLINE Tally identity() { return {}; }
    static RW_INLINE Tally join(Tally a, const Tally& b) {
        RW_UNROLL for (int each = 0; each < N; ++each) a.counts[each] += b.counts[each];
        return a;
    }
};

// A key, and the ranks that have it.
template <class Key, class Column> struct Tied {
    Key key;
    Range<Column> ranks;
};

template <class Team, class Column, class KeyAt>
RW_INLINE auto key_of_rank(Team& team, Column length, Column rank, KeyAt key_at, Strip<Unsigned<Column>> bins) {
    using Key = decltype(key_at(rank));
    Tied<Key, Column> found{0, {0, length}};
    RW_NO_UNROLL for (int shift = 8 * sizeof(Key) - 8; shift >= 0; shift -= 8) {
        fill_with_zeros(team, BINS, bins);
        for_each(team, length, [&](Column column) {
            const Key bin = (key_at(column) ^ found.key) >> shift;
            if (bin < BINS) atomicAdd(bins.words + bin, 1);
        });
        team.sync();
        scan_runs<false>(
            team, BINS, [&](int bin) { return Tally<Column, 1>{{Column(bins[bin])}}; }, [](int) { return false; },
            [&](int bin, Tally<Column, 1> up_to) {
                const Column stop = found.ranks.first + up_to.counts[0], first = stop - Column(bins[bin]);
                if (first <= rank && rank < stop) bins.set(BINS, bin), bins.set(BINS + 1, first), bins.set(BINS + 2, stop);
            });
        team.sync();
        found = {found.key | Key(bins[BINS]) << shift, {Column(bins[BINS + 1]), Column(bins[BINS + 2])}};
    }
    return found;
}

// The first column that has some key, and the first that has the least key above it.
template <class Key, class Column> struct Neighbours {
    static constexpr Column NONE = Unsigned<Column>(-1) / 2;
    Key next_key;
    Column same, next;

    static RW_INLINE Neighbours identity() { return {~Key(0), NONE, NONE}; }
    static RW_INLINE Neighbours join(Neighbours a, const Neighbours& b) {
        const bool leads = a.next_key < b.next_key || (a.next_key == b.next_key && a.next < b.next);
        return {leads ? a.next_key : b.next_key, minimum(a.same, b.same), leads ? a.next : b.next};
    }
};

// An `ir.Sort` whose values are read only at some ranks. A rank that follows the one before it costs nothing more.
template <bool DESCENDING, class Team, class Column, class Values, class T, int N>
RW_INLINE void select_ranks(Team& team, Column length, const i64 (&ranks)[N], Values values, Strip<T> sorted,
                            Strip<Unsigned<Column>> bins) {
    using Near = Neighbours<WordOf<T>, Column>;
    const auto key_at = [&](Column column) { return sort_key<DESCENDING>(values(column)); };
    Tied<WordOf<T>, Column> found{};
    Near near = Near::identity();
    RW_NO_UNROLL for (int each = 0; each < N && length; ++each) {
        const Column rank = Column(clamp(ranks[each], length));
        if (!each || rank < found.ranks.first || rank > found.ranks.stop) {
            found = key_of_rank(team, length, rank, key_at, bins);
            near = fold<Near, 0, 0, 0>(team, length, [&](Near& state, Column column) {
                const auto key = key_at(column);
                if (key == found.key) state.same = minimum(state.same, column);
                if (key > found.key) state = Near::join(state, {key, Near::NONE, column});
            });
        }
        // A key has lost the sign of a zero, and which NaN it was.
        if (team.lane() == 0) sorted.set(rank, values(rank < found.ranks.stop ? near.same : near.next));
    }
}

// An `ir.Sort` of which only the first `wanted` ranks are read. It sorts just their columns, which it puts in `chosen`.
template <bool DESCENDING, class Team, class Column, class Values, class T, class Origin, class Key, class Word>
RW_INLINE void select_first(Team& team, Column length, Column wanted, Values values, Strip<T> sorted,
                            Strip<Origin> origins, Strip<Key> spare_keys, Strip<Word> spare_origins,
                            Strip<Unsigned<Column>> chosen, Strip<Unsigned<Column>> bins) {
    if (!wanted) return;
    const auto key_at = [&](Column column) { return sort_key<DESCENDING>(values(column)); };
    const auto last = key_of_rank(team, length, wanted - 1, key_at, bins);
    const Column most_ties = wanted - last.ranks.first;
    const auto tally = [&](Column column) {
        const Key key = key_at(column);
        return Tally<Column, 2>{{key < last.key, key == last.key}};
    };
    scan_runs<false>(team, length, tally, [](Column) { return false; }, [&](Column column, Tally<Column, 2> up_to) {
        const auto [before, ties] = up_to.counts;
        const Key key = key_at(column);
        if (key < last.key || (key == last.key && ties <= most_ties))
            chosen.set(before + minimum(ties, most_ties) - 1, column);
    });
    team.sync();
    const auto chosen_value = [&](Column place) { return values(chosen[place]); };
    sort<DESCENDING>(team, wanted, wanted, chosen_value, sorted, origins, spare_keys, spare_origins);
    for_each(team, wanted, [&](Column rank) { origins.set(rank, chosen[origins[rank]]); });  // Each lane's own.
}

}  // namespace rw
