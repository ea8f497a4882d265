/* Dealing packed runs of `n` elements out to `n` registers, and collecting them again, with no idle lane.
 *
 * `n` and `wide` (the elements have 64 bits) are constants, so every index and mask below is one too.
 * Each factor of two in `n` is a round of unzipping. What is left is odd, and so coprime with the lanes: then no two
 * elements of one line share a lane, and blends bring each line into one register, which a permutation puts in order.
 */
#pragma once

#include "convert.h"

#define LONGEST_DEALT 12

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
        dealt[k] = wide ? unzip_even_64(a, b) : even_lanes_i32(a, b);
        dealt[n / 2 + k] = wide ? unzip_odd_64(a, b) : odd_lanes_i32(a, b);
    }
    RW_UNROLL for (int k = 0; k < n; k++) v[k] = dealt[k];
}

RW_INLINE void zip_registers(vi32 *v, const int n, const int wide) {
    vi32 mixed[LONGEST_DEALT];
    RW_UNROLL for (int k = 0; k < n / 2; k++) {
        const vi32 even = v[k], odd = v[n / 2 + k];
        mixed[2 * k] = wide ? zip_low_64(even, odd) : interleave_low_i32(even, odd);
        mixed[2 * k + 1] = wide ? zip_high_64(even, odd) : interleave_high_i32(even, odd);
    }
    RW_UNROLL for (int k = 0; k < n; k++) v[k] = mixed[k];
}

/* Moves each element, within its lane, by as many registers as makes register u hold line u * lanes % n; or back. */
RW_INLINE void rotate_lanes(vi32 *v, const int n, const int wide, const int back) {
    const vi32 turns = (iota_i32(0) >> wide) * (n - inverse_modulo(RW_LANES >> wide, n)) % n;
    RW_UNROLL for (int bit = 0; bit < 4; bit++) {
        if (1 << bit >= n) break;
        vi32 turned[LONGEST_DEALT];
        const vbool moves = (turns & 1 << bit) != 0;
        const int turn = back ? n - (1 << bit) : 1 << bit;
        RW_UNROLL for (int u = 0; u < n; u++) turned[u] = where_i32(moves, v[(u + turn) % n], v[u]);
        RW_UNROLL for (int u = 0; u < n; u++) v[u] = turned[u];
    }
}

/* Element e of the result is element (e * times + plus) % lanes of `v`. */
RW_INLINE vi32 reorder(vi32 v, const int times, const int plus, const int wide) {
    const vi32 source = ((iota_i32(0) >> wide) * times + plus) & ((RW_LANES >> wide) - 1);
    return permute_32(v, (source << wide) | (iota_i32(0) & wide));
}

RW_INLINE void deal(char *lanes, ptrdiff_t line_stride, const char *runs, const int n, const int wide) {
    const int groups = n & -n, odd = n / groups;
    vi32 v[LONGEST_DEALT];
    RW_UNROLL for (int k = 0; k < n; k++) v[k] = load_i32(runs + k * RW_REGISTER_BYTES);
    RW_UNROLL for (int round = 0; round < __builtin_ctz(n); round++) unzip_registers(v, n, wide);
    RW_UNROLL for (int group = 0; group < groups; group++) {
        rotate_lanes(v + group * odd, odd, wide, 0);
        RW_UNROLL for (int u = 0; u < odd; u++) {
            const int line = u * (RW_LANES >> wide) % odd;
            const vi32 held = v[group * odd + u];
            store_i32(lanes + (line * groups + group) * line_stride, odd == 1 ? held : reorder(held, odd, line, wide));
        }
    }
}

RW_INLINE void collect(char *runs, const char *lanes, ptrdiff_t line_stride, const int n, const int wide,
                       int bypasses) {
    const int groups = n & -n, odd = n / groups, inverse = inverse_modulo(odd, RW_LANES >> wide);
    vi32 v[LONGEST_DEALT];
    RW_UNROLL for (int group = 0; group < groups; group++) {
        RW_UNROLL for (int u = 0; u < odd; u++) {
            const int line = u * (RW_LANES >> wide) % odd;
            const vi32 held = load_i32(lanes + (line * groups + group) * line_stride);
            v[group * odd + u] = odd == 1 ? held : reorder(held, inverse, -line * inverse, wide);
        }
        rotate_lanes(v + group * odd, odd, wide, 1);
    }
    RW_UNROLL for (int round = 0; round < __builtin_ctz(n); round++) zip_registers(v, n, wide);
    if (bypasses) {
        RW_UNROLL for (int k = 0; k < n; k++) bypass_i32(runs + k * RW_REGISTER_BYTES, v[k]);
    } else {
        RW_UNROLL for (int k = 0; k < n; k++) store_i32(runs + k * RW_REGISTER_BYTES, v[k]);
    }
}
