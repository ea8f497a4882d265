/* The steps of a `Scan` of sums. Their arguments: the elements, the result, the size, the period, and `reverse`. */
#include "rows.h"

#define RW_SCAN(name, type)                                                                           \
    RW_ROWS_STEP(rw_scan_add_##name) {                                                                \
        const rw_strip values = RW_STRIP(0, type), result = RW_STRIP(1, type);                        \
        const ptrdiff_t length = RW_SIZE(2), period = RW_SIZE(3) ? RW_SIZE(3) : length;               \
        const int reverse = RW_SIZE(4) != 0;                                                          \
        for (ptrdiff_t row = 0; row < tile->inner; row++)                                             \
            for (ptrdiff_t first = 0; first < length; first += period) {                              \
                const ptrdiff_t count = rw_least(period, length - first);                             \
                type total = 0;                                                                       \
                for (ptrdiff_t k = 0; k < count; k++) {                                               \
                    const ptrdiff_t column = first + (reverse ? count - 1 - k : k);                   \
                    total += RW_ELEMENT(type, values, row, column);                                   \
                    RW_ELEMENT(type, result, row, column) = total;                                    \
                }                                                                                     \
            }                                                                                         \
    }

RW_SCAN(f32, float)
RW_SCAN(f64, double)
RW_SCAN(u32, uint32_t)
RW_SCAN(u64, uint64_t)
