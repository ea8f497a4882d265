// The op table's CUDA spellings. Nothing here includes a header: NVRTC comes with none.

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

#define RW_INLINE __device__ __forceinline__
#define RW_UNROLL _Pragma("unroll")
#define RW_NO_UNROLL _Pragma("unroll 1")
#define RW_RARELY(...) __builtin_expect((__VA_ARGS__), false)
#define RW_INFINITY rw::bits<f32>(0x7f800000)
#define RW_NAN rw::bits<f32>(0x7fc00000)

namespace rw {

template <int BYTES> struct UnsignedOf;
template <> struct UnsignedOf<1> { using Type = u8; };
template <> struct UnsignedOf<2> { using Type = u16; };
template <> struct UnsignedOf<4> { using Type = u32; };
template <> struct UnsignedOf<8> { using Type = u64; };
template <class T> using Unsigned = typename UnsignedOf<sizeof(T)>::Type;

template <class T> constexpr bool is_float = T(0.5) != T(0) && T(0.5) != T(1);
template <class T> constexpr bool is_signed = T(-1) < T(0);

template <class To, class From> RW_INLINE To bits(From value) {
    static_assert(sizeof(To) == sizeof(From));
    To same;
    memcpy(&same, &value, sizeof same);
    return same;
}

// The _rn forms are never contracted into a fused multiply-add, whatever the compiler's options.
RW_INLINE f32 add(f32 a, f32 b) { return __fadd_rn(a, b); }
RW_INLINE f64 add(f64 a, f64 b) { return __dadd_rn(a, b); }
RW_INLINE f32 subtract(f32 a, f32 b) { return __fsub_rn(a, b); }
RW_INLINE f64 subtract(f64 a, f64 b) { return __dsub_rn(a, b); }
RW_INLINE f32 multiply(f32 a, f32 b) { return __fmul_rn(a, b); }
RW_INLINE f64 multiply(f64 a, f64 b) { return __dmul_rn(a, b); }
RW_INLINE f32 negative(f32 a) { return -a; }
RW_INLINE f64 negative(f64 a) { return -a; }
RW_INLINE f32 absolute(f32 a) { return fabsf(a); }
RW_INLINE f64 absolute(f64 a) { return fabs(a); }

// Integers wrap, which C++ promises only of unsigned ones.
template <class T> RW_INLINE T add(T a, T b) { return T(Unsigned<T>(a) + Unsigned<T>(b)); }
template <class T> RW_INLINE T subtract(T a, T b) { return T(Unsigned<T>(a) - Unsigned<T>(b)); }
template <class T> RW_INLINE T multiply(T a, T b) { return T(Unsigned<T>(a) * Unsigned<T>(b)); }
template <class T> RW_INLINE T negative(T a) { return subtract(T(0), a); }
template <class T> RW_INLINE bool is_negative(T a) {
    if constexpr (is_signed<T>) return a < 0;
    else return false;
}
template <class T> RW_INLINE T absolute(T a) { return is_negative(a) ? negative(a) : a; }

template <class T> RW_INLINE T maximum(T a, T b) { return a > b || a != a ? a : b; }
template <class T> RW_INLINE T minimum(T a, T b) { return a < b || a != a ? a : b; }
#if __CUDA_ARCH__ >= 800
RW_INLINE f32 maximum(f32 a, f32 b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
RW_INLINE f32 minimum(f32 a, f32 b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#endif

template <class T> RW_INLINE T floor_divide(T a, T b) {
    if (b == 0) return 0;
    if (is_signed<T> && b == T(-1)) return negative(a);
    return a / b - T(a % b != 0 && is_negative(a) != is_negative(b));
}
template <class T> RW_INLINE T remainder(T a, T b) {
    if (b == 0 || (is_signed<T> && b == T(-1))) return 0;
    const T rest = a % b;
    return rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
}
template <class T> RW_INLINE T gcd(T a, T b) {
    Unsigned<T> larger = absolute(a), smaller = absolute(b);
    while (smaller) {
        const Unsigned<T> rest = larger % smaller;
        larger = smaller;
        smaller = rest;
    }
    return T(larger);
}
template <class T> RW_INLINE T integer_power(T base, T exponent) {
    if (is_negative(exponent) && absolute(base) != 1) return 0;
    T result = 1;
    for (Unsigned<T> left = exponent; left; left >>= 1, base = multiply(base, base))
        if (left & 1) result = multiply(result, base);
    return result;
}
template <class T> RW_INLINE T left_shift(T a, T count) {
    return Unsigned<T>(count) < 8 * sizeof(T) ? T(Unsigned<T>(a) << count) : T(0);
}
template <class T> RW_INLINE T right_shift(T a, T count) {
    return Unsigned<T>(count) < 8 * sizeof(T) ? a >> count : is_negative(a) ? T(-1) : T(0);
}
template <class T> RW_INLINE T bitwise_and(T a, T b) { return a & b; }
template <class T> RW_INLINE T bitwise_or(T a, T b) { return a | b; }
template <class T> RW_INLINE T bitwise_xor(T a, T b) { return a ^ b; }
template <class T> RW_INLINE T invert(T a) { return ~a; }
RW_INLINE bool invert(bool a) { return !a; }

// CUDA's math library documents each of these to 2 ULP or better.
#define RW_FROM_LIBRARY(name)                        \
    RW_INLINE f32 name(f32 a) { return name##f(a); } \
    RW_INLINE f64 name(f64 a) { return ::name(a); }
RW_FROM_LIBRARY(rsqrt)
RW_FROM_LIBRARY(exp)
RW_FROM_LIBRARY(expm1)
RW_FROM_LIBRARY(log)
RW_FROM_LIBRARY(log1p)
RW_FROM_LIBRARY(tanh)
RW_FROM_LIBRARY(erf)

template <class T> RW_INLINE T sigmoid(T a) {
    const T small = exp(-absolute(a));
    return (a < 0 ? small : T(1)) / (1 + small);
}

template <class To, class From> RW_INLINE To cast(From value) {
    if constexpr (is_float<From> && !is_float<To> && sizeof(To) > 1) {
        constexpr To highest = To(Unsigned<To>(-1) >> is_signed<To>), lowest = ~highest;
        return value != value ? To(0) : value >= From(highest) ? highest : value <= From(lowest) ? lowest : To(value);
    } else {
        return To(value);
    }
}

}  // namespace rw
