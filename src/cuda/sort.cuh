// A team's sort: a stable merge sort, in which every thread writes its own piece of each merge. Its work does not
// depend on the keys.

namespace rw {

// An unsigned word that orders as `ir.Sort` orders the value.
template <bool DESCENDING, class T> RW_INLINE auto sort_key(T value) {
    using Word = WordOf<T>;
    constexpr Word SIGN = Word(1) << (8 * sizeof(Word) - 1);
    Word key;
    if constexpr (is_float<T>) {
        const Word word = bits<Word>(value == 0 ? T(0) : value);
        key = value != value ? ~Word(0) : word & SIGN ? ~word : word | SIGN;
    } else if constexpr (sizeof(T) == 1) {
        key = value;
    } else {
        key = Word(value) ^ (is_signed<T> ? SIGN : 0);
    }
    return DESCENDING ? ~key : key;
}

// Keys, each with the column that it came from.
template <class Key, class Origin> struct Pairs {
    Strip<Key> keys;
    Strip<Origin> origins;
};

// Sorts one piece in registers. Only neighbours swap, so ties keep their order, and the padding stays last.
template <class Key, class Origin, class Column, class KeyAt>
RW_INLINE void sort_piece(KeyAt key_at, Column first, Column length, Pairs<Key, Origin> to) {
    Key keys[PIECE];
    int places[PIECE];
    RW_UNROLL for (int e = 0; e < PIECE; ++e) keys[e] = first + e < length ? key_at(first + e) : ~Key(0), places[e] = e;
    RW_UNROLL for (int turn = 0; turn < PIECE; ++turn) {
        RW_UNROLL for (int e = turn % 2; e + 1 < PIECE; e += 2) {
            if (keys[e + 1] < keys[e]) {
                const Key key = keys[e];
                const int place = places[e];
                keys[e] = keys[e + 1], places[e] = places[e + 1];
                keys[e + 1] = key, places[e + 1] = place;
            }
        }
    }
    RW_UNROLL for (int e = 0; e < PIECE; ++e)
        if (first + e < length) to.keys.set(first + e, keys[e]), to.origins.set(first + e, first + places[e]);
}

template <class Column> struct Range {
    Column first, stop;
};

// Writes the `ranks` of the merge of two runs, which will start where the left one does.
template <class Pairs, class Column>
RW_INLINE void merge(Pairs from, Range<Column> left, Range<Column> right, Range<Column> ranks, Pairs to) {
    // How many of the earlier ranks come from the left run.
    Column least = maximum<Column>(ranks.first - (right.stop - right.first), 0);
    for (Column most = minimum<Column>(ranks.first, left.stop - left.first); least < most;) {
        const Column middle = (least + most) / 2;
        if (from.keys[left.first + middle] <= from.keys[right.first + ranks.first - 1 - middle]) least = middle + 1;
        else most = middle;
    }
    Column a = left.first + least, b = right.first + ranks.first - least;
    auto key_a = a < left.stop ? from.keys[a] : 0, key_b = b < right.stop ? from.keys[b] : 0;
    RW_NO_UNROLL for (Column rank = ranks.first; rank < ranks.stop; ++rank) {
        const bool takes_left = b >= right.stop || (a < left.stop && key_a <= key_b);
        const Column taken = takes_left ? a++ : b++;
        to.keys.set(left.first + rank, takes_left ? key_a : key_b);
        to.origins.set(left.first + rank, from.origins[taken]);
        const auto next = taken + 1 < (takes_left ? left.stop : right.stop) ? from.keys[taken + 1] : 0;
        key_a = takes_left ? next : key_a, key_b = takes_left ? key_b : next;
    }
}

// Leaves the first `wanted` pairs in `result`. No run is kept longer than that, so the work is length * log(wanted).
template <class Team, class Column, class KeyAt, class Pairs>
RW_INLINE void sort_pairs(Team& team, Column length, Column wanted, KeyAt key_at, Pairs result, Pairs spare) {
    bool is_odd = false;
    for (Column width = PIECE; width < length; width *= 2) is_odd = !is_odd;
    Pairs from = is_odd ? spare : result, to = is_odd ? result : spare;
    for_each(team, (length + PIECE - 1) / PIECE, [&](Column piece) { sort_piece(key_at, piece * PIECE, length, from); });
    team.sync();
    RW_NO_UNROLL for (Column width = PIECE; width < length; width *= 2) {
        const Column kept = minimum(2 * width, wanted), merges = (length - 1) / (2 * width) + 1;
        const Column piece = Team::IS_ALONE ? 2 * width : PIECE, pieces = kept ? (kept - 1) / piece + 1 : 0;
        const auto run = [&](Column first) {
            return Range<Column>{first, first + minimum(minimum(width, wanted), length - first)};
        };
        for_each(team, merges * pieces, [&](Column task) {
            const Column start = task / pieces * 2 * width, rank = task % pieces * piece;
            const Column count = minimum(kept, length - start);
            const Range<Column> ranks{rank, rank + minimum(piece, count - rank)};
            if (rank < count) merge(from, run(start), run(minimum(start + width, length)), ranks, to);
        });
        team.sync();
        const Pairs written = to;
        to = from, from = written;
    }
}

// An `ir.Sort`, of which only the first `wanted` ranks are read. `values` is a function of the column.
template <bool DESCENDING, class Team, class Column, class Values, class T, class Origin, class Key, class Word>
RW_INLINE void sort(Team& team, Column length, Column wanted, Values values, Strip<T> sorted, Strip<Origin> origins,
                    Strip<Key> spare_keys, Strip<Word> spare_origins) {
    const Pairs<Key, Origin> result{sorted.template as<Key>(), origins};
    const auto key_at = [&](Column column) { return sort_key<DESCENDING>(values(column)); };
    sort_pairs(team, length, wanted, key_at, result, {spare_keys, spare_origins.template as<Origin>()});
    // A key has lost the sign of a zero, and which NaN it was.
    for_each(team, wanted, [&](Column rank) { sorted.set(rank, values(origins[rank])); });
}

}  // namespace rw
