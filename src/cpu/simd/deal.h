/* Dealing packed runs of `n` elements out to `n` registers, and collecting them again, with no idle lane.
 *
 * `n` and `wide` (the elements have 64 bits) are constants, so every index and mask below is one too.
 * Each factor of two in `n` is a round of unzipping. What is left is odd, and so coprime with the lanes: then no two
 * elements of one line share a lane, and blends bring each line into one register, which a permutation puts in order.
 * All that happens within each part of a register.
 */
#pragma once

#include "bypass.h"
#include "parts.h"

#define LONGEST_DEALT 16

RW_INLINE int inverse_modulo(const int value, const int modulus) {
    int inverse = 0;
    RW_UNROLL for (int each = 1; each < 16; each++)
        if (!inverse && each * value % modulus == 1) inverse = each;
    return inverse;
}

RW_INLINE void unzip_registers(vi32 *v, const int n, const int wide) {
    vi32 dealt[LONGEST_DEALT];
    RW_UNROLL for (int k = 0; k < n / 2; k++) {
        const vi32 a = v[2 * k], b = v[2 * k + 1];
        dealt[k] = even_in_parts(a, b, wide);
        dealt[n / 2 + k] = odd_in_parts(a, b, wide);
    }
    RW_UNROLL for (int k = 0; k < n; k++) v[k] = dealt[k];
}

RW_INLINE void zip_registers(vi32 *v, const int n, const int wide) {
    vi32 mixed[LONGEST_DEALT];
    RW_UNROLL for (int k = 0; k < n / 2; k++) {
        const vi32 a = v[k], b = v[n / 2 + k];
        mixed[2 * k] = zip_low_in_parts(a, b, wide);
        mixed[2 * k + 1] = zip_high_in_parts(a, b, wide);
    }
    RW_UNROLL for (int k = 0; k < n; k++) v[k] = mixed[k];
}

/* Moves each element, within its lane, by as many registers as makes register u hold line u * lanes % n; or back.
 * That is a multiple of the lane's number, so the rounds can go by the bits of either, whichever has fewer. */
RW_INLINE void rotate_lanes(vi32 *v, const int n, const int wide, const int back) {
    const int lanes = PART_WORDS >> wide, each = n - inverse_modulo(lanes, n);
    const vi32 counts = lanes < n ? part_lanes(wide) : part_lanes(wide) * each % n;
    RW_UNROLL for (int bit = 0; bit < 4; bit++) {
        if (1 << bit >= n || 1 << bit >= lanes) break;
        vi32 turned[LONGEST_DEALT];
        const int forth = ((lanes < n ? each : 1) << bit) % n, turn = back ? n - forth : forth;
        RW_UNROLL for (int u = 0; u < n; u++) turned[u] = blend((counts & 1 << bit) != 0, v[(u + turn) % n], v[u]);
        RW_UNROLL for (int u = 0; u < n; u++) v[u] = turned[u];
    }
}

/* Element e of each part of the result is element (e * times + plus) % lanes of that part of `v`. */
RW_INLINE vi32 reorder(vi32 v, const int times, const int plus, const int wide) {
    const int last = (PART_WORDS >> wide) - 1;
    if ((times & last) == 1 && !(plus & last)) return v;
    return permute_parts(v, (((part_lanes(wide) * times + plus) & last) << wide) | (iota_i32(0) & wide));
}

/* Runs that are a whole number of parts are dealt as so many squares, each by itself. */
RW_INLINE int squares_of(const int n, const int wide) {
    return n % (PART_WORDS >> wide) ? 1 : n / (PART_WORDS >> wide);
}

RW_INLINE void deal(char *lanes, ptrdiff_t line_stride, const char *runs, const int all, const int wide) {
    const int squares = squares_of(all, wide), n = all / squares, groups = n & -n, odd = n / groups;
    RW_UNROLL for (int square = 0; square < squares; square++, lanes += n * line_stride) {
        vi32 v[LONGEST_DEALT];
        RW_UNROLL for (int k = 0; k < n; k++) v[k] = load_parts(runs, k * squares + square, all);
        RW_UNROLL for (int round = 0; round < __builtin_ctz(n); round++) unzip_registers(v, n, wide);
        RW_UNROLL for (int group = 0; group < groups; group++) {
            rotate_lanes(v + group * odd, odd, wide, 0);
            RW_UNROLL for (int u = 0; u < odd; u++) {
                const int line = u * (PART_WORDS >> wide) % odd;
                store_i32(lanes + (line * groups + group) * line_stride, reorder(v[group * odd + u], odd, line, wide));
            }
        }
    }
}

RW_INLINE void collect(char *runs, const char *lanes, ptrdiff_t line_stride, const int all, const int wide,
                       int bypasses) {
    const int squares = squares_of(all, wide), n = all / squares, groups = n & -n, odd = n / groups;
    const int inverse = inverse_modulo(odd, PART_WORDS >> wide);
    vi32 parts[LONGEST_DEALT];
    RW_UNROLL for (int square = 0; square < squares; square++, lanes += n * line_stride) {
        vi32 v[LONGEST_DEALT];
        RW_UNROLL for (int group = 0; group < groups; group++) {
            RW_UNROLL for (int u = 0; u < odd; u++) {
                const int line = u * (PART_WORDS >> wide) % odd;
                const vi32 held = load_i32(lanes + (line * groups + group) * line_stride);
                v[group * odd + u] = reorder(held, inverse, -line * inverse, wide);
            }
            rotate_lanes(v + group * odd, odd, wide, 1);
        }
        RW_UNROLL for (int round = 0; round < __builtin_ctz(n); round++) zip_registers(v, n, wide);
        RW_UNROLL for (int k = 0; k < n; k++) parts[k * squares + square] = v[k];
    }
    if (bypasses) {
        RW_UNROLL for (int k = 0; k < all; k++) bypass_i32(runs + k * RW_REGISTER_BYTES, join_parts(parts, k, all));
    } else {
        RW_UNROLL for (int k = 0; k < all; k++) store_i32(runs + k * RW_REGISTER_BYTES, join_parts(parts, k, all));
    }
}

/* A whole step's own transposition, of `count` rows. Those that do not fill a register pass through the stack. */
RW_INLINE void deal_rows(rw_view lines, rw_view rows, ptrdiff_t count, const int n, const int wide) {
    char few[LONGEST_DEALT * RW_REGISTER_BYTES];
    const ptrdiff_t line_bytes = 4 * count << wide, padded = 4 * ((count + RW_LANES - 1) & -RW_LANES) << wide;
    for (ptrdiff_t at = 0; at < padded; at += RW_REGISTER_BYTES) {
        const char *runs = rows.base + at * n;
        RW_UNROLL for (int byte = 0; byte < n * RW_REGISTER_BYTES; byte += RW_LINE) RW_FETCH(runs + byte + rows.ahead);
        if (__builtin_expect(at + RW_REGISTER_BYTES > line_bytes, 0)) {
            __builtin_memset(few, 0, sizeof few);
            if (at < line_bytes) __builtin_memcpy(few, runs, (line_bytes - at) * n);
            runs = few;
        }
        deal(lines.base + at, lines.stride, runs, n, wide);
    }
}

RW_INLINE void collect_rows(rw_view lines, rw_view rows, ptrdiff_t count, const int n, const int wide) {
    char few[LONGEST_DEALT * RW_REGISTER_BYTES];
    const ptrdiff_t line_bytes = 4 * count << wide;
    const int bypasses = rows.bypasses && !bytes_to_vector(rows.base);
    for (ptrdiff_t at = 0; at < line_bytes; at += RW_REGISTER_BYTES) {
        const int is_full = __builtin_expect(at + RW_REGISTER_BYTES <= line_bytes, 1);
        collect(is_full ? rows.base + at * n : few, lines.base + at, lines.stride, n, wide, bypasses && is_full);
        if (!is_full) __builtin_memcpy(rows.base + at * n, few, (line_bytes - at) * n);
    }
}
