/* The vocabulary of vector ops that generated C is written in. The compiler's flags choose the ISA.
 *
 * An op is named <op>_<type>, as in rowwise/ir/optable.py. Build with -ffp-contract=off and no fast-math.
 * These headers are parsed for every kernel compiled at run time, so they include no intrinsics header.
 */
#pragma once

#include "arithmetic.h"
#include "convert.h"
#include "division.h"
#include "lanewise.h"
#include "math_f32.h"
#include "math_f64.h"
#include "memory.h"
#include "narrow.h"
#include "packed.h"
#include "shuffle.h"
