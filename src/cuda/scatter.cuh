// A team's scatter. Its only atomics are on integers, where the order of arrival changes no bit.
// `values` and `targets` are functions of the column.

namespace rw {

template <class Team, class Column, class T> RW_INLINE void fill_with_zeros(Team& team, Column size, Strip<T> result) {
    for_each(team, size, [&](Column column) { result.set(column, 0); });
    team.sync();
}

// Calls `send(column, target)` for each column whose target is in the result.
template <class Team, class Column, class Targets, class Send>
RW_INLINE void for_each_sent(Team& team, Column length, Targets targets, Column size, Send send) {
    for_each(team, length, [&](Column column) {
        if (const i64 target = targets(column); inside<i64>(target, size)) send(column, Column(target));
    });
}

// `winners` is a spare strip of unsigned column numbers.
template <class Team, class Column, class Values, class Targets, class T>
RW_INLINE void scatter_last(Team& team, Column length, Column size, Values values, Targets targets,
                            Strip<T> result, Strip<Unsigned<Column>> winners) {
    fill_with_zeros(team, size, winners);
    for_each_sent(team, length, targets, size,
                  [&](Column column, Column target) { atomicMax(winners.words + target, Unsigned<Column>(column + 1)); });
    team.sync();  // Each holds 0, or one more than the last column that was sent there.
    for_each(team, size, [&](Column target) { result.set(target, winners[target] ? values(winners[target] - 1) : T(0)); });
}

template <class Team, class Column, class Values, class Targets, class T>
RW_INLINE void scatter_add_integers(Team& team, Column length, Column size, Values values, Targets targets,
                                    Strip<T> result) {
    fill_with_zeros(team, size, result);
    for_each_sent(team, length, targets, size,
                  [&](Column column, Column target) { atomicAdd(result.words + target, WordOf<T>(values(column))); });
}

struct Total {
    f64 value;
    static RW_INLINE Total identity() { return {0}; }
    static RW_INLINE Total join(Total a, Total b) { return {add(a.value, b.value)}; }
};

// Sorts the columns by their targets, and adds up each run of equal ones.
template <class Team, class Column, class Values, class Targets, class T, class Key>
RW_INLINE void scatter_add_floats(Team& team, Column length, Column size, Values values, Targets targets,
                                  Strip<T> result, Strip<Key> keys, Strip<Key> origins, Strip<Key> spare_keys,
                                  Strip<Key> spare_origins) {
    using Sorted = Pairs<Key, Key>;
    const auto key_at = [&](Column column) { return Key(minimum<u64>(targets(column), size)); };
    fill_with_zeros(team, size, result);
    sort_pairs(team, length, length, key_at, Sorted{keys, origins}, Sorted{spare_keys, spare_origins});
    const auto starts = [&](Column rank) { return keys[rank] != keys[rank - 1]; };
    scan_runs<false>(
        team, length, [&](Column rank) { return Total{values(origins[rank])}; }, starts,
        [&](Column rank, Total total) {
            const Column target = keys[rank];
            if (target < size && (rank + 1 == length || starts(rank + 1))) result.set(target, T(add(0.0, total.value)));
        });
}

// For a team of one.
template <bool ADDS, class Team, class Column, class Values, class Targets, class T>
RW_INLINE void scatter_alone(Team& team, Column length, Column size, Values values, Targets targets,
                             Strip<T> result) {
    fill_with_zeros(team, size, result);
    for_each_sent(team, length, targets, size, [&](Column column, Column target) {
        if constexpr (ADDS) result.set(target, add(result[target], values(column)));
        else result.set(target, values(column));
    });
}

}  // namespace rw
