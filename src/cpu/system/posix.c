/* system.h for Linux and macOS. */
#define _GNU_SOURCE

#include "system.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

double rw_seconds(void) {
    struct timespec now;
#ifdef __APPLE__
    clock_gettime(CLOCK_UPTIME_RAW, &now); /* Its CLOCK_MONOTONIC counts only whole microseconds. */
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void rw_yield(void) { sched_yield(); }

void *rw_map(size_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

void rw_unmap(void *start, size_t bytes) { munmap(start, bytes); }

void *rw_open_library(const char *path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL); }
const char *rw_library_error(void) { return dlerror(); }
void *rw_find_symbol(void *library, const char *name) { return dlsym(library, name); }
void rw_close_library(void *library) { dlclose(library); }

#ifdef __linux__
int rw_processors(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? (int)sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
}

int rw_processor(void) { return sched_getcpu(); }

void rw_move_off(int processor) {
    cpu_set_t allowed, others;
    if (sched_getcpu() != processor || sched_getaffinity(0, sizeof allowed, &allowed)) return;
    others = allowed;
    CPU_CLR(processor, &others);
    if (!sched_setaffinity(0, sizeof others, &others)) sched_setaffinity(0, sizeof allowed, &allowed);
}

void rw_prefer_huge_pages(void *start, size_t bytes) { madvise(start, bytes, MADV_HUGEPAGE); }
#else
/* macOS alone decides where threads run, and on Arm it has one size of page. */
int rw_processors(void) { return (int)sysconf(_SC_NPROCESSORS_ONLN); }
int rw_processor(void) { return -1; }
void rw_move_off(int processor) {}
void rw_prefer_huge_pages(void *start, size_t bytes) {}
#endif
