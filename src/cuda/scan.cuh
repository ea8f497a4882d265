// A team's scan. Each thread joins a piece of adjacent positions, the team scans the pieces' totals, and each thread
// goes through its piece again. The identity is never joined with a value, since 0 * inf or 0.0 + -0.0 would show.

namespace rw {

// The join of some adjacent positions, or of those from the last that starts a run, if any does.
template <class State, bool REVERSE> struct Stretch {
    State state;
    u32 has_start;

    // In reverse, later positions are lower columns, which belong on a join's left.
    RW_INLINE Stretch then(const Stretch& later) const {
        if (later.has_start) return later;
        return {REVERSE ? State::join(later.state, state) : State::join(state, later.state), has_start};
    }
};

// Calls `write(position, state)` with the join of `read` from the last position that `starts` a run. The first does.
template <bool REVERSE, class Team, class Column, class Read, class Starts, class Write>
RW_INLINE void scan_runs(Team& team, Column length, Read read, Starts starts, Write write) {
    using State = decltype(read(length));
    using Part = Stretch<State, REVERSE>;
    const auto at = [&](Column position) { return Part{read(position), position == 0 || starts(position)}; };
    const auto finish = [&](Part part, Column first, Column stop) {
        RW_NO_UNROLL for (Column position = first; position < stop; ++position) {
            part = part.then(at(position));
            write(position, part.state);
        }
    };
    Part carry{State::identity(), true};
    if constexpr (Team::IS_ALONE) {
        finish(carry, 0, length);
    } else {
        RW_NO_UNROLL for (Column chunk = 0; chunk < length; chunk += team.lanes() * PIECE) {
            const Column first = chunk + team.lane() * PIECE, stop = minimum<Column>(first + PIECE, length);
            Part own = first < stop ? at(first) : carry;
            RW_NO_UNROLL for (Column position = first + 1; position < stop; ++position) own = own.then(at(position));
            const Scanned<Part> scanned = team.scan(own);
            finish(team.lane() ? carry.then(scanned.before) : carry, first, stop);
            carry = carry.then(scanned.all);
        }
    }
}

// An `ir.Scan`. `read` and `write` take columns.
template <bool REVERSE, i64 PERIOD, class Team, class Column, class Read, class Write>
RW_INLINE void scan(Team& team, Column length, Read read, Write write) {
    const auto column = [&](Column position) { return REVERSE ? length - 1 - position : position; };
    const auto starts = [&](Column position) {
        if constexpr (PERIOD == 0) return false;
        else return PERIOD < length && (column(position) + REVERSE) % Column(PERIOD) == 0;
    };
    scan_runs<REVERSE>(
        team, length, [&](Column position) { return read(column(position)); }, starts,
        [&](Column position, const auto& state) { write(column(position), state); });
}

}  // namespace rw
