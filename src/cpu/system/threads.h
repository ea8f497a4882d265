/* Where a team's threads come from. One team runs at a time.
 *
 * On Linux they are OpenMP's (threads_openmp.c), which PyTorch shares and threadpoolctl limits. Elsewhere they are our
 * own (threads_own.c): Apple's compiler has no OpenMP, and on macOS and Windows a second copy of LLVM's or Intel's,
 * beside PyTorch's, ends the process. */
#pragma once

typedef void rw_turn(void *job, int thread, int team);

int rw_most_threads(void);       /* OMP_NUM_THREADS or a later limit, and otherwise the processors. */
int rw_usable_processors(void);  /* Now: a mask may have been set since. */
int rw_ready_threads(int count); /* Of `count`, the caller included, those that can be had. It needs the GIL. */

#ifdef _OPENMP /* Cython's `prange` starts the team. */
#include <omp.h>
#define RW_HAS_PRANGE 1
#define rw_team_size omp_get_num_threads
static inline void rw_run_team(int count, rw_turn *turn, void *job) { __builtin_trap(); }
#else
#define RW_HAS_PRANGE 0
#define rw_team_size() 1
/* Has up to `count` threads each take a turn, the caller as thread 0, and waits for them all. */
void rw_run_team(int count, rw_turn *turn, void *job);
#endif
