/* All that the engine asks of the operating system. posix.c and windows.c each define it, and keep their systems'
 * headers, which define many short names, away from the engine's code. */
#pragma once

#include <stddef.h>

double rw_seconds(void); /* By a clock that never goes back. */

void rw_yield(void);     /* Offers this processor to another thread. */
int rw_processors(void); /* How many this process may run on. */
int rw_processor(void);  /* The one that this thread is on; -1 where threads are not ours to move. */
/* A worker that is woken on its caller's processor would take turns with it. It moves, and keeps its mask. */
void rw_move_off(int processor);

void *rw_map(size_t bytes); /* Fresh pages, or NULL. */
void rw_unmap(void *start, size_t bytes);
void rw_prefer_huge_pages(void *start, size_t bytes);

void *rw_open_library(const char *path); /* In Python's encoding for file names. NULL if it fails. */
const char *rw_library_error(void);      /* Why this thread's last opening failed. */
void *rw_find_symbol(void *library, const char *name);
void rw_close_library(void *library);
