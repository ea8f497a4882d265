/* Sorting and selecting keys of one width. `sort.c` defines `Key`, a register of them as `Keys`, and the rest.
 *
 * Across rows, every lane goes through one sorting network. Along a row, NumPy's own vector sort does the sorting, and
 * what is written here narrows down what it has to sort. None of it is quadratic on any input.
 */
#define W(name) JOINED(name, BITS)
#define LANES ((int)(sizeof(Keys) / sizeof(Key)))
#define LOWEST ((Key)((Unsigned)1 << (BITS - 1)))
#define HIGHEST (~LOWEST)
#define LOAD(at) ((Keys)load_i32(at))
#define STORE(at, keys) store_i32(at, (vi32)(keys))
#define ANY(mask) any_lane((vbool)(mask))

/* Both zeros get one key, and every NaN the largest. */
RW_INLINE Keys W(encoded)(sort s, Keys bits) {
    if (s.kind == FLOATING) {
        const Keys size = bits & HIGHEST;
        bits = R(select)(size > INFINITE, R(splat)(INFINITE | INFINITE >> 1), R(select)(bits < 0, -size, size));
    }
    return bits ^ ((s.kind == UNSIGNED ? LOWEST : 0) ^ -(Key)s.descending);
}

RW_INLINE Keys W(decoded)(sort s, Keys keys) {
    keys ^= (s.kind == UNSIGNED ? LOWEST : 0) ^ -(Key)s.descending;
    return s.kind == FLOATING ? R(select)(keys < 0, (((keys | LOWEST) ^ HIGHEST) + 1) | LOWEST, keys) : keys;
}

RW_INLINE Key W(key_at)(sort s, ptrdiff_t row, ptrdiff_t column) {
    return W(encoded)(s, R(splat)(*AT(Key, s.keys, row, column)))[0];
}

/* Gives the zeros among a row's sorted values their signs back, in the order of their columns. */
static void W(sign_zeros)(sort s, ptrdiff_t row) {
    ptrdiff_t rank = 0;
    for (ptrdiff_t at = 0; at < s.length; at++) rank += W(key_at)(s, row, at) < -(Key)s.descending;
    for (ptrdiff_t at = 0; at < s.length; at++)
        if (!(*AT(Key, s.keys, row, at) & HIGHEST)) *AT(Key, s.values, row, rank++) = *AT(Key, s.keys, row, at);
}

static void W(sign_zeros_along)(sort s, ptrdiff_t row) {
    Keys found = {0};
    for (ptrdiff_t at = 0; at < s.length && s.kind == FLOATING; at += LANES)
        found |= LOAD(AT(Key, s.keys, row, at)) == LOWEST;
    if (ANY(found)) W(sign_zeros)(s, row);
}

/* Batcher's merge exchange, over `bytes` of each line. With `columns`, ties go to the lower. */
RW_INLINE void W(network)(char *keys, ptrdiff_t step, char *columns, ptrdiff_t column_step, ptrdiff_t bytes, ptrdiff_t n) {
    ptrdiff_t top = 1;
    while (2 * top < n) top *= 2;
    for (ptrdiff_t p = top; p; p /= 2)
        for (ptrdiff_t q = top, r = 0, d = p;; d = q - p, q /= 2, r = p) {
            for (ptrdiff_t i = r; i + d < n; i = ((i + 1) & p) == r ? i + 1 : i + 1 + p)
                for (ptrdiff_t at = 0; at < bytes; at += sizeof(Keys)) {
                    char *low = keys + i * step + at, *high = low + d * step;
                    const Keys a = LOAD(low), b = LOAD(high);
                    STORE(low, R(minimum)(a, b)), STORE(high, R(maximum)(a, b));
                    if (!columns) continue;
                    char *first = columns + i * column_step + at, *second = first + d * column_step;
                    const Keys one = LOAD(first), other = LOAD(second), swaps = (a > b) | ((a == b) & (one > other));
                    STORE(first, R(select)(swaps, other, one)), STORE(second, R(select)(swaps, one, other));
                }
            if (q == p) break;
        }
}

RW_INLINE void W(sort_across)(rw_tile *tile, sort s, const int has_columns) {
    const ptrdiff_t registers = NETWORK_BYTES / (sizeof(Keys) * (1 + has_columns) * (s.length + 1));
    const ptrdiff_t group = LANES * (registers ? registers : 1);
    ptrdiff_t due = tile->due;
    for (ptrdiff_t first = 0; first < s.rows; first += group) {
        const ptrdiff_t stop = rw_least(first + group, s.rows);
        Keys has_negative_zero = {0};
        for (ptrdiff_t at = 0; at < s.length; at++) {
            for (ptrdiff_t row = first; row < stop; row += LANES) {
                const Keys bits = LOAD(AT(Key, s.keys, row, at));
                has_negative_zero |= bits == LOWEST;
                STORE(AT(Key, s.values, row, at), W(encoded)(s, bits));
                if (has_columns) STORE(AT(Key, s.pairs, row, at), R(splat)(at));
            }
            RW_WORKED(RW_SORT_WORK * (stop - first));
        }
        char *columns = has_columns ? (char *)AT(Key, s.pairs, first, 0) : NULL;
        W(network)((char *)AT(Key, s.values, first, 0), s.values.column_step, columns, s.pairs.column_step,
                   (stop - first) * sizeof(Key), s.length);
        for (ptrdiff_t at = 0; at < s.length; at++) {
            for (ptrdiff_t row = first; row < stop; row += LANES)
                STORE(AT(Key, s.values, row, at), W(decoded)(s, LOAD(AT(Key, s.values, row, at))));
            if (has_columns && s.columns_are_wide == (BITS == 64))
                memcpy(AT(Key, s.columns, first, at), AT(Key, s.pairs, first, at), (stop - first) * sizeof(Key));
            else
                for (ptrdiff_t row = first; row < stop && has_columns; row++)
                    set_column(s, row, at, *AT(Key, s.pairs, row, at));
        }
        for (ptrdiff_t row = first; row < stop && s.kind == FLOATING && ANY(has_negative_zero); row++)
            if (has_negative_zero[(row - first) % LANES]) W(sign_zeros)(s, row);
    }
    tile->due = due;
}

static void W(sort_row)(sort s, ptrdiff_t row) {
    Key *values = AT(Key, s.values, row, 0);
    for (ptrdiff_t at = 0; at < s.length; at += LANES) STORE(values + at, W(encoded)(s, LOAD(AT(Key, s.keys, row, at))));
    W(rw_sort_int)(values, s.length, NULL);
    for (ptrdiff_t at = 0; at < s.length; at += LANES) STORE(values + at, W(decoded)(s, LOAD(values + at)));
    W(sign_zeros_along)(s, row);
}

/* Moves up those from `least` to `most`, and counts those below. The first round encodes them. */
RW_INLINE ptrdiff_t W(keep_between)(sort s, const Key *source, ptrdiff_t count, Key least, Key most, Key *kept,
                                    ptrdiff_t *below, const int encodes) {
    ptrdiff_t size = 0, at = 0;
#if RW_AVX512 || RW_AVX2
    for (; at + LANES <= count; at += LANES) {
        const Keys keys = encodes ? W(encoded)(s, LOAD(source + at)) : LOAD(source + at);
        const unsigned from_least = W(lanes_at_least)(keys, R(splat)(least));
        const unsigned inside = from_least & W(lanes_at_least)(R(splat)(most), keys);
        STORE(kept + size, W(compressed)(keys, inside));
        size += __builtin_popcount(inside), *below += LANES - __builtin_popcount(from_least);
    }
#endif
    for (; at < count; at += LANES) {
        const Keys keys = encodes ? W(encoded)(s, LOAD(source + at)) : LOAD(source + at);
        for (int lane = 0; lane < rw_least(LANES, count - at); lane++) {
            kept[size] = keys[lane];
            size += (Unsigned)keys[lane] - (Unsigned)least <= (Unsigned)most - (Unsigned)least;
            *below += keys[lane] < least;
        }
    }
    return size;
}

/* The keys of the ranks `low` and `high`, which are near each other. Each round keeps what lies between two pivots from
 * a sample. This fails if they miss, which is rare unless the row is crafted. */
static int W(select)(sort s, ptrdiff_t row, ptrdiff_t low, ptrdiff_t high, Key found[2]) {
    const Key *source = AT(Key, s.keys, row, 0);
    Key *kept = AT(Key, s.values, row, 0), sample[MOST_SAMPLED];
    for (ptrdiff_t count = s.length;;) {
        int root = 6;
        while (root * root < MOST_SAMPLED && 24 * root * root < count) root++;
        const ptrdiff_t size = root * root, gap = count / size;
        uint32_t state = 1;
        for (ptrdiff_t at = 0; at < size; at++)
            sample[at] = source[at * gap + ((state = state * 1664525 + 1013904223) >> 16) * (uint64_t)gap / 65536];
        for (ptrdiff_t at = size; at % LANES; at++) sample[at] = 0;
        for (ptrdiff_t at = 0; at < size && source != kept; at += LANES) STORE(sample + at, W(encoded)(s, LOAD(sample + at)));
        W(rw_sort_int)(sample, size, NULL);
        const ptrdiff_t first = low * size / count - root * 4 / 3, last = high * size / count + root * 4 / 3;
        const Key least = first < 0 ? LOWEST : sample[first], most = last >= size ? HIGHEST : sample[last];
        ptrdiff_t below = 0;
        const ptrdiff_t left = source == kept ? W(keep_between)(s, source, count, least, most, kept, &below, 0)
                                              : W(keep_between)(s, source, count, least, most, kept, &below, 1);
        low -= below, high -= below, source = kept;
        if (low < 0 || high >= left) return 0;
        if (least == most || left < SORTED_OUTRIGHT || left > count / 4 * 3) {
            if (least != most) W(rw_sort_int)(kept, left, NULL);
            found[0] = kept[low], found[1] = kept[high];
            return 1;
        }
        count = left;
    }
}

static void W(select_ranks)(sort s, ptrdiff_t row, const int64_t *ranks, int count) {
    Key found[MOST_RANKS + 1];
    int is_found = s.length >= SORTED_OUTRIGHT, has_zero = 0;
    for (int at = 0; at < count && is_found;) {
        const int is_pair = at + 1 < count && (uint64_t)(ranks[at + 1] - ranks[at]) < 2;
        is_found = W(select)(s, row, ranks[at], ranks[at + is_pair], found + at);
        at += 1 + is_pair;
    }
    if (!is_found) return W(sort_row)(s, row);
    for (int at = 0; at < count; at++)
        has_zero |= !(*AT(Key, s.values, row, ranks[at]) = W(decoded)(s, R(splat)(found[at]))[0]);
    if (has_zero) W(sign_zeros_along)(s, row);
}

RW_INLINE Unsigned W(above_least)(sort s, Key key) { return (Unsigned)key - (Unsigned)s.least; }

/* A pair is some of a key's bits, from `used` on, above its column. Ties in those are sorted again by the next. */
RW_INLINE int64_t W(pair_of)(sort s, Key key, int used, int column_bits, int64_t column) {
    const uint64_t bits = (uint64_t)W(above_least)(s, key) << (64 - BITS) << used;
    return (int64_t)((bits >> column_bits << column_bits | (uint64_t)column) ^ (uint64_t)INT64_MIN);
}

static void W(sort_pairs)(sort s, ptrdiff_t row, int64_t *pairs, ptrdiff_t count, int used, int column_bits) {
    rw_sort_int64(pairs, count, NULL);
    if ((used += 64 - column_bits) >= BITS) return;
    for (ptrdiff_t first = 0, stop = 1; first < count; first = stop++) {
        while (stop < count && pairs[stop] >> column_bits == pairs[first] >> column_bits) stop++;
        if (stop - first == 1) continue;
        for (ptrdiff_t at = first; at < stop; at++) {
            const int64_t column = pairs[at] & (((int64_t)1 << column_bits) - 1);
            pairs[at] = W(pair_of)(s, W(key_at)(s, row, column), used, column_bits, column);
        }
        W(sort_pairs)(s, row, pairs + first, stop - first, used, column_bits);
    }
}

/* A key that at least `wanted` do not exceed, and few more: one of the least keys of some interleaved buckets. */
RW_INLINE Key W(threshold)(sort s, ptrdiff_t row, ptrdiff_t wanted) {
    Key least[MOST_BUCKETS];
    const ptrdiff_t whole = s.length - s.length % LANES;
    const ptrdiff_t buckets = LANES * rw_least(3 * wanted / LANES | 3, s.length / LANES / 2);
    if (buckets > MOST_BUCKETS || 2 * buckets < 3 * wanted) return HIGHEST;
    for (ptrdiff_t at = 0; at < buckets; at += LANES) STORE(least + at, R(splat)(HIGHEST));
    for (ptrdiff_t first = 0; first < whole; first += buckets)
        for (ptrdiff_t at = 0; at < rw_least(buckets, whole - first); at += LANES)
            STORE(least + at, R(minimum)(LOAD(least + at), W(encoded)(s, LOAD(AT(Key, s.keys, row, 0) + first + at))));
    W(rw_sort_int)(least, buckets, NULL);
    return least[wanted - 1];
}

/* Sets `least`, and gives how far above it the row's keys reach. */
RW_INLINE Unsigned W(spread)(sort *s, ptrdiff_t row) {
    Keys low = R(splat)(HIGHEST), high = R(splat)(LOWEST);
    ptrdiff_t at = 0;
    for (; at + LANES <= s->length; at += LANES) {
        const Keys keys = W(encoded)(*s, LOAD(AT(Key, s->keys, row, at)));
        low = R(minimum)(low, keys), high = R(maximum)(high, keys);
    }
    Key least = HIGHEST, most = LOWEST;
    for (int lane = 0; lane < LANES; lane++) {
        const Key last = W(key_at)(*s, row, rw_least(at + lane, s->length - 1));
        const Key lower = low[lane] < last ? low[lane] : last, higher = high[lane] > last ? high[lane] : last;
        least = lower < least ? lower : least, most = higher > most ? higher : most;
    }
    s->least = least;
    return W(above_least)(*s, most);
}

/* A counting sort. `places` has room for each key of the spread. */
RW_INLINE void W(count_columns)(sort s, ptrdiff_t row, int64_t *places, ptrdiff_t spread) {
    memset(places, 0, (spread + 1) * sizeof *places);
    for (ptrdiff_t at = 0; at < s.length; at++) places[W(above_least)(s, W(key_at)(s, row, at))]++;
    for (ptrdiff_t key = 1; key <= spread; key++) places[key] += places[key - 1];
    for (ptrdiff_t at = s.length; at--;) {
        const int64_t place = --places[W(above_least)(s, W(key_at)(s, row, at))];
        set_column(s, row, place, at);
        *AT(Key, s.values, row, place) = *AT(Key, s.keys, row, at);
    }
}

RW_INLINE void W(leading_columns)(sort s, ptrdiff_t row, ptrdiff_t wanted) {
    const int column_bits = 64 - __builtin_clzll(s.length);
    const Key *source = AT(Key, s.keys, row, 0), limit = W(threshold)(s, row, wanted);
    int64_t *pairs = (int64_t *)AT(char, s.pairs, row, 0);
    const Unsigned spread = limit == HIGHEST ? W(spread)(&s, row) : (Unsigned)-1;
    if (spread < (uint64_t)rw_least(s.length, MOST_COUNTED)) return W(count_columns)(s, row, pairs, spread);
    const int unused = __builtin_clzll(spread) - (64 - BITS);
    ptrdiff_t count = 0, ties = 0;
    for (ptrdiff_t at = 0; at < s.length; at += LANES) {
        const Keys keys = W(encoded)(s, LOAD(source + at));
        if (!ANY(ties < wanted ? keys <= limit : keys < limit)) continue;
        for (int lane = 0; lane < rw_least(LANES, s.length - at); lane++) {
            pairs[count] = W(pair_of)(s, keys[lane], unused, column_bits, at + lane);
            count += keys[lane] <= limit, ties += keys[lane] == limit;
        }
    }
    W(sort_pairs)(s, row, pairs, count, unused, column_bits);
    for (ptrdiff_t at = 0; at < wanted; at++) {
        const int64_t column = pairs[at] & (((int64_t)1 << column_bits) - 1);
        set_column(s, row, at, column);
        *AT(Key, s.values, row, at) = source[column];
    }
}

RW_INLINE sort W(sort_of)(rw_tile *tile, const int32_t *args, kind own) {
    const int descending = *(const int32_t *)RW_ARGUMENT(3).base != 0;
    return (sort){RW_STRIP(0, Key), RW_STRIP(1, Key), {0}, {0}, tile->inner, RW_SIZE(2), own, descending, 0, LOWEST};
}

#define EACH_ROW(statement)                                \
    ptrdiff_t due = tile->due;                             \
    for (ptrdiff_t row = 0; row < s.rows && s.length; row++) { \
        RW_WORKED(RW_SORT_WORK * s.length);                \
        statement;                                         \
    }                                                      \
    tile->due = due

static void W(sort_values)(rw_tile *tile, const int32_t *args, kind own) {
    const sort s = W(sort_of)(tile, args, own);
    if (RW_IS_ACROSS) return W(sort_across)(tile, s, 0);
    EACH_ROW(W(sort_row)(s, row));
}

/* Only these ranks are read: their number, and then an int64 for each. */
static void W(sort_ranks)(rw_tile *tile, const int32_t *args, kind own) {
    const sort s = W(sort_of)(tile, args, own);
    if (RW_IS_ACROSS) return W(sort_across)(tile, s, 0);
    int64_t ranks[MOST_RANKS];
    EACH_ROW({
        for (int at = 0; at < RW_SIZE(4); at++) {
            const int64_t rank = ((const int64_t *)RW_ARGUMENT(5 + at).base)[RW_ARGUMENT(5 + at).has_lanes ? row : 0];
            ranks[at] = rank < 0 ? 0 : rw_least(rank, s.length - 1);
        }
        W(select_ranks)(s, row, ranks, RW_SIZE(4));
    });
}

/* The columns too: their strip, whether they are int64, a spare strip of int64, and how many of the first are read. */
static void W(sort_columns)(rw_tile *tile, const int32_t *args, kind own) {
    sort s = W(sort_of)(tile, args, own);
    s.columns_are_wide = *(const int32_t *)RW_ARGUMENT(5).base != 0;
    s.columns = s.columns_are_wide ? RW_STRIP(4, int64_t) : RW_STRIP(4, int32_t);
    s.pairs = RW_STRIP(6, Key);
    if (RW_IS_ACROSS) return W(sort_across)(tile, s, 1);
    const ptrdiff_t wanted = rw_least(RW_SIZE(7), s.length);
    EACH_ROW(if (wanted > 0) W(leading_columns)(s, row, wanted));
}

#undef EACH_ROW
#undef BITS
#undef Key
#undef Unsigned
#undef Keys
#undef R
#undef INFINITE
