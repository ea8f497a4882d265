// Whole rows in shared memory or in scratch.

namespace rw {

template <class T> using WordOf = typename UnsignedOf<sizeof(T) == 8 ? 8 : 4>::Type;

// Rows of several types take turns in one strip, so all go through its words. Where each thread has a row of its own,
// the rows are interleaved, so that neighbouring threads touch neighbouring words.
template <class T> struct Strip {
    WordOf<T>* words;
    i64 stride;

    RW_INLINE T operator[](i64 column) const {
        if constexpr (sizeof(T) == 1) return words[column * stride] != 0;
        else return bits<T>(words[column * stride]);
    }
    RW_INLINE void set(i64 column, T value) const { words[column * stride] = bits<Unsigned<T>>(value); }
    template <class Other> RW_INLINE Strip<Other> as() const { return {words, stride}; }
};

// The memory of `teams` teams, of which this is one. Each has `team_bytes`.
template <bool IS_INTERLEAVED> struct Strips {
    u8* start;
    i64 team, teams, team_bytes;

    template <class Word> RW_INLINE Strip<Word> at(i64 offset) const {
        if constexpr (IS_INTERLEAVED) return {reinterpret_cast<Word*>(start + offset * teams) + team, teams};
        else return {reinterpret_cast<Word*>(start + team * team_bytes + offset), 1};
    }
};

template <class Team, class Column, class Word>
RW_INLINE void copy(const Team& team, Column length, Strip<Word> source, Strip<Word> target) {
    for_each(team, length, [&](Column column) { target.set(column, source[column]); });
}

}  // namespace rw
