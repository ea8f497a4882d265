/* What Cython has no words for: atomics, the floating-point environment and processor features. */
#pragma once

#include <Python.h>

#include "system.h"

#define rw_load_acquire(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define rw_store_release(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#define rw_fetch_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_ACQ_REL)
#define rw_exchange(at, value) __atomic_exchange_n(at, value, __ATOMIC_ACQ_REL)

static inline int rw_replace(int64_t *at, int64_t expected, int64_t value) {
    return __atomic_compare_exchange_n(at, &expected, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

/* A lock is a word, 0 while it is free. */
static inline int rw_try_lock(int64_t *lock) { return !rw_exchange(lock, 1); }
static inline void rw_unlock(int64_t *lock) { rw_store_release(lock, 0); }

/* For a few lines that the GIL guards where there is one. They must run no Python: its fork first stops every thread in
 * Python, and so never finds this lock held. */
static inline void rw_lock_without_gil(int64_t *lock) {
#ifdef Py_GIL_DISABLED
    while (!rw_try_lock(lock)) rw_yield();
#endif
}

/* A time that several threads may read and write at once. */
static inline double rw_load_seconds(double *at) {
    double seconds;
    __atomic_load(at, &seconds, __ATOMIC_RELAXED);
    return seconds;
}

static inline void rw_store_seconds(double *at, double seconds) { __atomic_store(at, &seconds, __ATOMIC_RELAXED); }

static inline void rw_add_seconds(double *at, double more) {
    double seen = rw_load_seconds(at), sum;
    do sum = seen + more;
    while (!__atomic_compare_exchange(at, &seen, &sum, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

/* Runs Python's signal handlers. What they raise stays pending on this thread. */
static inline int rw_signal_raised(unsigned long main_thread) {
    /* Only the main thread has handlers. Another would be ended here at exit, while its team still uses its stack. */
    if (PyThread_get_thread_ident() != main_thread) return 0;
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
#include <cpuid.h>

static inline rw_float_state rw_enter_ieee(void) {
    const unsigned found = __builtin_ia32_stmxcsr(), defaults = 0x1f80, flags = 0x3f;
    if ((found & ~flags) != defaults) __builtin_ia32_ldmxcsr(defaults);
    return (rw_float_state){found, 0};
}

static inline void rw_leave_ieee(rw_float_state found) {
    if (__builtin_ia32_stmxcsr() != found.control) __builtin_ia32_ldmxcsr((unsigned)found.control);
}

static inline void rw_pause(void) { __builtin_ia32_pause(); }

/* __builtin_cpu_supports needs a run-time library that not every compiler has. */
static inline int rw_supports(const char *isa) {
    if (!strcmp(isa, "baseline")) return 1;
    const int is_512 = !strcmp(isa, "avx512");
    const unsigned basic = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C, registers = is_512 ? 0xe6 : 0x06;
    const unsigned extended = bit_AVX2 | (is_512 ? bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL : 0);
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic) != basic) return 0;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0)); /* The registers that the system saves. */
    return (a & registers) == registers && __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & extended) == extended;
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

static _Thread_local int rw_thread_is_serial __attribute__((unused));
