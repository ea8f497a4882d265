/* The two trees in which a reduction's states are joined. The engine and generated steps both follow them from here.
 * With the row's length they fix the bits of every result, however a call is cut up. */
#pragma once

#include <stddef.h>

/* The leaf tree. A leaf is a chain: each lane folds this many values one after another. */
#define RW_CHAIN_ALONG 16
#define RW_CHAIN_ACROSS 8

/* Of the subtrees that are `waiting` for a neighbour when leaf number `leaf` comes, how many it joins: from the latest
 * back, each as the left side. Equal sizes join, as the bits of a counter carry, and the last leaf joins all.
 * Tiles and chunks are each a power of two of leaves, so they join by this rule too. */
static inline ptrdiff_t rw_joins(size_t leaf, ptrdiff_t waiting, int is_last) {
    return is_last ? waiting : __builtin_ctzll(~leaf);
}

/* The lane tree. The lanes of `rows` rows lie end to end, and each level joins every even one with the next.
 * This gives the states that are left after a level that begins with `states`; 0 once each row has just one. */
static inline size_t rw_next_level(size_t states, size_t rows) { return states > rows ? states / 2 : 0; }
