/* threads.h, by OpenMP. */
#include <omp.h>

#include "threads.h"

int rw_most_threads(void) { return omp_get_max_threads(); }
int rw_usable_processors(void) { return omp_get_num_procs(); }
int rw_ready_threads(int count) { return count; }
