/* The steps of a `Scatter`. Their arguments: values, columns, the result, and the sizes of the first and last. */
#include <string.h>

#include "rows.h"

/* The inner loop runs along whichever of rows and columns is adjacent in memory. */
#define RW_SCATTER(name, type, assign)                                                                         \
    RW_ROWS_STEP(rw_scatter_##name) {                                                                          \
        const rw_strip values = RW_STRIP(0, type), columns = RW_STRIP(1, int64_t), result = RW_STRIP(2, type); \
        const ptrdiff_t length = RW_SIZE(3), size = RW_SIZE(4), rows = tile->inner;                            \
        const int across = RW_IS_ACROSS;                                                                       \
        for (ptrdiff_t line = 0; line < (across ? size : rows); line++)                                        \
            memset(result.base + line * RW_ARGUMENT(2).stride, 0, (across ? rows : size) * sizeof(type));      \
        for (ptrdiff_t outer = 0; outer < (across ? length : rows); outer++)                                   \
            for (ptrdiff_t inner = 0; inner < (across ? rows : length); inner++) {                             \
                const ptrdiff_t row = across ? inner : outer, column = across ? outer : inner;                 \
                const int64_t target = RW_ELEMENT(int64_t, columns, row, column);                              \
                if ((uint64_t)target < (uint64_t)size)                                                         \
                    RW_ELEMENT(type, result, row, target) assign RW_ELEMENT(type, values, row, column);        \
            }                                                                                                  \
    }

RW_SCATTER(add_f32, float, +=)
RW_SCATTER(add_f64, double, +=)
RW_SCATTER(add_u32, uint32_t, +=)
RW_SCATTER(add_u64, uint64_t, +=)
RW_SCATTER(last_u32, uint32_t, =)
RW_SCATTER(last_u64, uint64_t, =)
