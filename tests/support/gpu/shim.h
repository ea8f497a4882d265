// Enough of CUDA C++ for a generated kernel to compile on the host. shim.cpp runs it.
// It includes no header, so that a kernel which needs one fails here as it would under NVRTC.

#define __global__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes)
#define memcpy __builtin_memcpy

struct Index {
    unsigned x, y;
};
extern Index threadIdx, blockIdx, gridDim;

unsigned __shfl_sync(unsigned mask, unsigned word, int source);
void __syncwarp();
void __syncthreads();
int __syncthreads_or(int vote);
void __nanosleep(unsigned nanoseconds);
inline int __any_sync(unsigned mask, int vote) {
    for (int distance = 1; distance < 32; distance *= 2) vote |= __shfl_sync(mask, vote, threadIdx.x % 32 ^ distance);
    return vote;
}

// One thread runs at a time.
inline void __threadfence() {}
#define ATOMICS(T)                                           \
    inline void atomicAdd(T* word, T step) { *word += step; } \
    inline void atomicMax(T* word, T least) { *word = *word < least ? least : *word; }
ATOMICS(unsigned) ATOMICS(unsigned long long)

#define LIBM1(name) float name##f(float) noexcept; double name(double) noexcept;
#define LIBM2(name) float name##f(float, float) noexcept; double name(double, double) noexcept;
extern "C" {
LIBM1(fabs) LIBM1(floor) LIBM1(ceil) LIBM1(trunc) LIBM1(rint) LIBM1(sqrt) LIBM1(cbrt) LIBM1(erf) LIBM1(erfc)
LIBM1(exp) LIBM1(exp2) LIBM1(expm1) LIBM1(log) LIBM1(log2) LIBM1(log10) LIBM1(log1p)
LIBM1(sin) LIBM1(cos) LIBM1(tan) LIBM1(asin) LIBM1(acos) LIBM1(atan)
LIBM1(sinh) LIBM1(cosh) LIBM1(tanh) LIBM1(asinh) LIBM1(acosh) LIBM1(atanh)
LIBM2(copysign) LIBM2(hypot) LIBM2(fmod) LIBM2(nextafter) LIBM2(atan2) LIBM2(pow)
float fmaf(float, float, float) noexcept;
double fma(double, double, double) noexcept;
}
inline float rsqrtf(float a) { return float(1 / sqrt(a)); }
inline double rsqrt(double a) { return 1 / sqrt(a); }

#define __fadd_rn(a, b) ((a) + (b))
#define __fsub_rn(a, b) ((a) - (b))
#define __fmul_rn(a, b) ((a) * (b))
#define __dadd_rn __fadd_rn
#define __dsub_rn __fsub_rn
#define __dmul_rn __fmul_rn
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}

// What the headers write in PTX.
namespace rw {
float half_to_float(unsigned short half);
unsigned short float_to_half(float value);
inline float rough_exp2(float a) { return a < -126 ? 0 : exp2f(a); }
inline void forget(unsigned&) {}
}  // namespace rw
