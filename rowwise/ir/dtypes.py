"""Storage dtypes, and the seven compute dtypes that the IR knows.

Dtypes go by their NumPy names, so that nothing here needs ml_dtypes until an array brings it.
"""

import numpy as np

FLOATS = ("float32", "float64")
INTEGERS = ("int32", "uint32", "int64", "uint64")
NUMBERS = FLOATS + INTEGERS
COMPUTE_DTYPES = ("bool", *NUMBERS)

# Widened on load and rounded, or wrapped, on store.
NARROW_FLOATS = ("float16", "bfloat16", "float8_e4m3fn")
NARROW_INTEGERS = ("int8", "uint8", "int16", "uint16")

COMPUTE_DTYPE_OF = {
    **{name: name for name in COMPUTE_DTYPES},
    **dict.fromkeys(NARROW_FLOATS, "float32"),
    **dict.fromkeys(NARROW_INTEGERS, "int32"),
}
STORAGE_DTYPES = tuple(COMPUTE_DTYPE_OF)

# The suffix of a dtype's functions in generated code.
SHORT_NAME = {
    "bool": "bool",
    "float32": "f32",
    "float64": "f64",
    "int32": "i32",
    "uint32": "u32",
    "int64": "i64",
    "uint64": "u64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8",
    "int8": "i8",
    "uint8": "u8",
    "int16": "i16",
    "uint16": "u16",
}


def storage_name(dtype: np.dtype) -> str:
    """The name of a supported dtype, whatever its byte order; `TypeError` for any other."""
    name = dtype.name
    if name not in COMPUTE_DTYPE_OF:
        advice = {
            "c": "pass the real and imaginary parts as two arrays",
            "M": "pass it as .astype('int64')",
            "m": "pass it as .astype('int64')",
        }.get(dtype.kind, "convert it with .astype(np.float64)")
        raise TypeError(f"rowwise works on bool, integer and real floating-point data, not on {dtype}: {advice}")
    return name


def numpy_dtype(name: str) -> np.dtype:
    if name in ("bfloat16", "float8_e4m3fn"):
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name)


def lane_bytes(dtype: str) -> int:
    """The size of one value of a compute dtype. A bool takes a 32-bit lane."""
    return 8 if dtype.endswith("64") else 4
