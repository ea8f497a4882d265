// Between memory and compute dtypes: conversions, and the vectors that one instruction loads or stores.

enum class b8 : u8 {};  // A stored bool, of which any byte but 0 is true.
enum class f8 : u8 {};  // float8_e4m3fn.
enum class f16 : u16 {};
enum class bf16 : u16 {};

namespace rw {

#ifdef __CUDA_ARCH__
RW_INLINE f32 half_to_float(u16 half) {
    f32 value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}
RW_INLINE u16 float_to_half(f32 value) {
    u16 half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}
// Hides from the compiler that a word is the one it saw before.
RW_INLINE void forget(u32& word) { asm volatile("" : "+r"(word)); }
#endif

template <class T> RW_INLINE T widen(T stored) { return stored; }
RW_INLINE bool widen(b8 stored) { return u8(stored) != 0; }
RW_INLINE i32 widen(i8 stored) { return stored; }
RW_INLINE i32 widen(u8 stored) { return stored; }
RW_INLINE i32 widen(i16 stored) { return stored; }
RW_INLINE i32 widen(u16 stored) { return stored; }
RW_INLINE f32 widen(f16 stored) { return half_to_float(u16(stored)); }
RW_INLINE f32 widen(bf16 stored) { return bits<f32>(u32(stored) << 16); }
RW_INLINE f32 widen(f8 stored) {
    // Placed in a half, the same fields mean 1/256 of the value, subnormals included.
    const u32 magnitude = u32(stored) & 0x7f, sign = u32(stored) & 0x80;
    return magnitude == 0x7f ? RW_NAN : half_to_float(u16(sign << 8 | magnitude << 7)) * 256.0f;
}

template <class T, class Compute> RW_INLINE T narrow(Compute value) { return T(value); }
template <> RW_INLINE f16 narrow<f16>(f32 value) { return f16(float_to_half(value)); }
template <> RW_INLINE bf16 narrow<bf16>(f32 value) {
#if __CUDA_ARCH__ >= 800
    u16 rounded;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
    return bf16(rounded);
#else
    const u32 word = bits<u32>(value);
    return bf16(value != value ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16);
#endif
}
// The hardware's conversion saturates, where overflow must give NaN.
template <> RW_INLINE f8 narrow<f8>(f32 value) {
    const f32 magnitude = fabsf(value);
    const u32 word = bits<u32>(magnitude);
    // Beside 2**14, float32's last place is float8's smallest subnormal.
    const u32 subnormal = bits<u32>(add(magnitude, 16384.0f)) & 0xf;
    const u32 normal = (word + 0x7ffff + (word >> 20 & 1) - (120u << 23)) >> 20;
    const u32 code = magnitude < 0.015625f ? subnormal : magnitude <= 464.0f ? normal : 0x7f;
    return f8((bits<u32>(value) >> 24 & 0x80) | code);
}

#define RW_NARROW(T, Compute) \
    RW_INLINE Compute narrow_##T(Compute value) { return widen(narrow<T>(value)); }
RW_NARROW(f16, f32)
RW_NARROW(bf16, f32)
RW_NARROW(f8, f32)
RW_NARROW(i8, i32)
RW_NARROW(u8, i32)
RW_NARROW(i16, i32)
RW_NARROW(u16, i32)

// N stored values, held in whole words so that narrow ones share a register.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
    using Word = typename UnsignedOf<sizeof(T) == 8 ? 8 : sizeof(T) * N < 4 ? sizeof(T) * N : 4>::Type;
    static constexpr int PER_WORD = sizeof(Word) / sizeof(T), BITS = 8 * sizeof(T);
    Word words[N / PER_WORD];

    RW_INLINE T stored(int e) const { return bits<T>(Unsigned<T>(words[e / PER_WORD] >> e % PER_WORD * BITS)); }
    RW_INLINE auto operator[](int e) const { return widen(stored(e)); }
    // Each element is put once, into a vector that began as zeros.
    RW_INLINE void put(int e, T value) { words[e / PER_WORD] |= Word(bits<Unsigned<T>>(value)) << e % PER_WORD * BITS; }
    template <class Compute> RW_INLINE void set(int e, Compute value) { put(e, narrow<T>(value)); }

    // For a later pass. Otherwise the compiler would keep the widened values, in twice the registers.
    RW_INLINE Vector again() const {
        Vector copy = *this;
        if constexpr (sizeof(Word) == 4 && PER_WORD > 1) {
            RW_UNROLL for (u32& word : copy.words) forget(word);
        }
        return copy;
    }
};

template <class T> RW_INLINE Vector<T, 2> larger(Vector<T, 2> a, Vector<T, 2> b) {
    Vector<T, 2> pair{};
    RW_UNROLL for (int e = 0; e < 2; ++e) pair.set(e, maximum(a[e], b[e]));
    return pair;
}
#if __CUDA_ARCH__ >= 800
#define RW_LARGER(T)                                                             \
    RW_INLINE Vector<T, 2> larger(Vector<T, 2> a, Vector<T, 2> b) {              \
        asm("max.NaN." #T "x2 %0, %0, %1;" : "+r"(a.words[0]) : "r"(b.words[0])); \
        return a;                                                                \
    }
RW_LARGER(f16)
RW_LARGER(bf16)
#endif

template <class Column> RW_INLINE bool inside(Column column, Column end) {
    return Unsigned<Column>(column) < Unsigned<Column>(end);
}
RW_INLINE i64 clamp(i64 column, i64 length) { return maximum(minimum(column, length - 1), i64(0)); }

// index / divisor, for the multiplier and shift that the host worked out from the divisor.
RW_INLINE i64 quotient(i64 index, i64 multiplier, i64 shift) { return i64(__umul64hi(index, multiplier) >> shift); }

// How many elements past the start of an aligned vector an address is.
template <int N, class T> RW_INLINE int misalignment(const T* address) {
    return int(u64(address) % alignof(Vector<T, N>) / sizeof(T));
}

template <int N, class T> RW_INLINE Vector<T, N> load(const T* address) {
    return *reinterpret_cast<const Vector<T, N>*>(address);
}
template <int N, class T> RW_INLINE void store(T* address, Vector<T, N> vector) {
    *reinterpret_cast<Vector<T, N>*>(address) = vector;
}

template <int N, class Read> RW_INLINE auto load_each(Read read) {
    Vector<decltype(read(0)), N> vector{};
    RW_UNROLL for (int e = 0; e < N; ++e) vector.put(e, read(e));
    return vector;
}

// A peeled row is a head, whole vectors that are aligned in the primary, and a tail. This is the head's length.
template <int N, class T> RW_INLINE int head_of(const T* row) { return (N - misalignment<N>(row)) % N; }
template <int N, class Column> RW_INLINE Column whole_vectors(int head, Column length) {
    return Unsigned<Column>(maximum<Column>(length - head, 0)) / N;
}

// Hides how an address in device memory was made. Otherwise the compiler makes each that is a constant away afresh.
template <class T> RW_INLINE T* settled(T* address) {
#ifdef __CUDA_ARCH__
    asm("" : "+l"(address));
    __builtin_assume(__isGlobal(address));
#endif
    return address;
}

// For a vector whose alignment is not known until now. Only a misaligned one goes element by element.
template <int N, class T> RW_INLINE Vector<T, N> load_anywhere(const T* address) {
    if (misalignment<N>(address)) return load_each<N>([&](int e) { return address[e]; });
    return load<N>(address);
}
template <int N, class T> RW_INLINE void store_anywhere(T* address, Vector<T, N> vector) {
    if (misalignment<N>(address)) {
        RW_UNROLL for (int e = 0; e < N; ++e) address[e] = vector.stored(e);
    } else {
        store(address, vector);
    }
}

// The largest of a vector of 16-bit floats. Comparing them in pairs spares widening each.
template <class T, int N> RW_INLINE f32 largest(Vector<T, N> vector) {
    Vector<T, 2> pair{{vector.words[0]}};
    RW_UNROLL for (int word = 1; word < N / 2; ++word) pair = larger(pair, Vector<T, 2>{{vector.words[word]}});
    return maximum(pair[0], pair[1]);
}

}  // namespace rw
