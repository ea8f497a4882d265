/* The memory limit: every thread reads its share of each input and writes its share of each output, once. */

#include <omp.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define WIDTH 64
#define STREAM(to, value) _mm512_stream_si512((void *)(to), (__m512i)(value))
#elif defined(__AVX__)
#define WIDTH 32
#define STREAM(to, value) _mm256_stream_si256((__m256i *)(to), (__m256i)(value))
#elif defined(__x86_64__)
#define WIDTH 16
#define STREAM(to, value) _mm_stream_si128((__m128i *)(to), (__m128i)(value))
#else
/* Arm cores switch to streaming by themselves when whole lines are written. */
#define WIDTH 16
#define STREAM(to, value) (*(to) = (value))
#endif

enum { LINE_BYTES = 64, PARTS = LINE_BYTES / WIDTH, AHEAD_LINES = 32 };

typedef int64_t vector __attribute__((vector_size(WIDTH)));
typedef struct { vector part[PARTS]; } line;
typedef struct { line *lines; int64_t count, is_output; } array;

static inline vector touch(const array *a, int64_t start, int64_t stop, vector seen, int streams, int prefetches) {
    line *lines = a->lines;
    if (!a->is_output)
        for (int64_t i = start; i < stop; i++) {
            if (prefetches) __builtin_prefetch(lines + i + AHEAD_LINES);
            for (int p = 0; p < PARTS; p++) seen ^= lines[i].part[p];
        }
    else if (streams)
        for (int64_t i = start; i < stop; i++)
            for (int p = 0; p < PARTS; p++) STREAM(&lines[i].part[p], seen);
    else
        for (int64_t i = start; i < stop; i++)
            for (int p = 0; p < PARTS; p++) lines[i].part[p] = seen;
    return seen;
}

/* The arrays advance together, in `steps` steps, so that reads and writes overlap. A thread goes through `ways` parts
   of its share at once, which keeps more lines in flight. What is returned keeps the reads from being dropped. */
int64_t touch_once(const array *arrays, int count, int64_t steps, int ways, int streams, int prefetches, int threads) {
    int64_t checksum = 0;
#pragma omp parallel num_threads(threads) reduction(^ : checksum)
    {
        int64_t thread = omp_get_thread_num(), team = omp_get_num_threads();
        int64_t turns = steps / (team * ways), stride[count];
        vector seen = {0};
        for (int a = 0; a < count; a++) stride[a] = arrays[a].count / steps;
        for (int64_t turn = 0; turn < turns; turn++)
            for (int way = 0; way < ways; way++) {
                int64_t step = (thread * ways + way) * turns + turn;
                for (int a = 0; a < count; a++)
                    seen = touch(arrays + a, step * stride[a], (step + 1) * stride[a], seen, streams, prefetches);
            }
        for (int a = 0; a < count; a++) {
            int64_t done = stride[a] * turns * team * ways, left = arrays[a].count - done;
            int64_t start = done + left * thread / team, stop = done + left * (thread + 1) / team;
            seen = touch(arrays + a, start, stop, seen, streams, prefetches);
        }
#if defined(__x86_64__)
        _mm_sfence();
#endif
        for (int lane = 0; lane < WIDTH / 8; lane++) checksum ^= seen[lane];
    }
    return checksum;
}
