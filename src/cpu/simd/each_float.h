/* The math that float32 and float64 share, over one register. math_f32.h and math_f64.h each include this, with:
 *
 *   T(name)                            name with the type's suffix
 *   LIBM(name)                         the type's version of a function of the platform's math library
 *   Lane, Vector, Mask, Bits           the scalar, its register, and the signed and unsigned integer registers
 *   FRACTION_BITS, BIAS                of the format
 *   LN2_HIGH, LN2_LOW                  ln 2 in two parts; the first times any exponent is exact
 *   EXP_NORMAL, EXP_LIMIT              exp is well inside the normal range up to the first; 0 or inf past the second
 *   ERF_LIMIT                          erf rounds to 1 from here on
 *   ANGLE_LIMIT                        T(HALF_PI) is long enough for angles up to this
 *   T(EXPM1) and the other tables      from scripts/fit_polynomials.py; coefficients have the lowest power first
 *   T(factor_exp), T(log1p_excess)     declared in elementary.h, and defined by the file that includes this
 *
 * A lane's result never depends on its neighbours. docs/vector-math.md has the errors.
 */

#define RW_TERMS(coefficients) coefficients, sizeof coefficients / sizeof *coefficients
#define SPLAT(value) T(splat)((Lane)(value))
#define FMA T(fma)
#define LN2 0.6931471805599453
/* Adding this rounds to an integer, and leaves that in the low bits. */
#define ROUNDER (1.5 * ((u64)1 << FRACTION_BITS))
#define IS_RARE(mask) __builtin_expect(any_lane((vbool)(mask)), 0)

#include "math_steps.h"

#include "elementary.h"
#include "power.h"
#include "trigonometry.h"

#undef SPLAT
#undef FMA
#undef LN2
#undef ROUNDER
#undef IS_RARE
#undef T
#undef LIBM
#undef Lane
#undef Vector
#undef Mask
#undef Bits
#undef FRACTION_BITS
#undef BIAS
#undef LN2_HIGH
#undef LN2_LOW
#undef EXP_NORMAL
#undef EXP_LIMIT
#undef ERF_LIMIT
#undef ANGLE_LIMIT
