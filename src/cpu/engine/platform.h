/* What Cython has no words for: atomics, the floating-point environment, processor features and placement. */
#pragma once

#include <Python.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>

#define rw_load_acquire(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define rw_store_release(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#define rw_fetch_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_ACQ_REL)

static inline int rw_replace(int64_t *at, int64_t expected, int64_t value) {
    return __atomic_compare_exchange_n(at, &expected, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

static inline double rw_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Runs Python's signal handlers. What they raise stays pending on this thread. */
static inline int rw_signal_raised(void) {
    /* Only the main thread has handlers. Another would be ended here at exit, while its team still uses its stack. */
    if (syscall(SYS_gettid) != getpid()) return 0;
    const PyGILState_STATE held = PyGILState_Ensure();
    const int failed = PyErr_CheckSignals();
    PyGILState_Release(held);
    return failed;
}

/* Steps run with IEEE defaults whatever another library has set, such as flush to zero, and leave no flag raised. */
typedef struct {
    uint64_t control, status;
} rw_float_state;

#if defined(__x86_64__)
static inline rw_float_state rw_enter_ieee(void) {
    const unsigned found = __builtin_ia32_stmxcsr(), defaults = 0x1f80, flags = 0x3f;
    if ((found & ~flags) != defaults) __builtin_ia32_ldmxcsr(defaults);
    return (rw_float_state){found, 0};
}

static inline void rw_leave_ieee(rw_float_state found) {
    if (__builtin_ia32_stmxcsr() != found.control) __builtin_ia32_ldmxcsr((unsigned)found.control);
}

static inline void rw_pause(void) { __builtin_ia32_pause(); }

static inline int rw_supports(const char *isa) {
    const int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (!strcmp(isa, "avx2")) return avx2;
    if (strcmp(isa, "avx512")) return 1;
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}
#else
static inline rw_float_state rw_enter_ieee(void) {
    rw_float_state found;
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(found.control), "=r"(found.status));
    if (found.control) __asm__ volatile("msr fpcr, xzr");
    return found;
}

static inline void rw_leave_ieee(rw_float_state found) {
    if (found.control) __asm__ volatile("msr fpcr, %0" : : "r"(found.control));
    __asm__ volatile("msr fpsr, %0" : : "r"(found.status));
}

static inline void rw_pause(void) { __asm__ volatile("yield"); }

static inline int rw_supports(const char *isa) { return !strcmp(isa, "baseline"); }
#endif

/* A worker that is woken on its caller's processor would take turns with it. It moves, and keeps its mask. */
static inline void rw_move_off(int processor) {
    cpu_set_t allowed, others;
    if (sched_getcpu() != processor || sched_getaffinity(0, sizeof allowed, &allowed)) return;
    others = allowed;
    CPU_CLR(processor, &others);
    if (!sched_setaffinity(0, sizeof others, &others)) sched_setaffinity(0, sizeof allowed, &allowed);
}

static _Thread_local int rw_thread_is_serial __attribute__((unused));
