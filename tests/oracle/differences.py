"""Ties each difference from PyCUDA to the row of docs/compatibility.md that explains it."""

import math
import re

# The kinds of difference.
ACCEPTS = "cudrive gives a result where PyCUDA raises"
REFUSES = "cudrive raises where PyCUDA gives a result"
OTHER_ERROR = "cudrive's error is not of PyCUDA's class"
ROUNDING = "the results differ in their last bits"
OTHER_RESULT = "the results differ"


class Difference:
    """`row` is words that stand in one row of the manual's tables. `patterns` find the programs."""

    def __init__(self, row, kind, *patterns):
        self.row, self.kind, self.pattern = row, kind, "|".join(patterns)

    def covers(self, program, kind):
        return kind == self.kind and re.search(self.pattern, program) is not None


def same(theirs, ours, tolerance=0.0):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        if tolerance and theirs.get("dtype") in ("float32", "complex64"):
            tolerance = 2.0**-21
        return theirs.keys() == ours.keys() and all(
            same(theirs[key], ours[key], tolerance) for key in theirs
        )
    if isinstance(theirs, list) and isinstance(ours, list):
        pairs = zip(theirs, ours, strict=False)
        return len(theirs) == len(ours) and all(same(*pair, tolerance) for pair in pairs)
    if isinstance(theirs, float) and isinstance(ours, float):
        both_nan = math.isnan(theirs) and math.isnan(ours)
        return both_nan or math.isclose(theirs, ours, rel_tol=tolerance)
    return type(theirs) is type(ours) and theirs == ours


def kind_of_difference(theirs, ours):
    """None if the outcomes are equal. The words of an error do not count."""
    if "error" in theirs and "error" in ours:
        return None if theirs["error"] in ours["classes"] else OTHER_ERROR
    if "error" in theirs or "error" in ours:
        return ACCEPTS if "error" in theirs else REFUSES
    if same(theirs, ours):
        return None
    return ROUNDING if same(theirs, ours, tolerance=2.0**-50) else OTHER_RESULT


DIFFERENCES = [
    # What is left out
    Difference("The other makers", OTHER_RESULT, r"hasattr\(.*_kernel"),
    # Driver
    Difference("Packs kernel arguments", OTHER_RESULT, r"^call\(.float x.*np.(float64|int32)"),
    Difference("Packs kernel arguments", OTHER_ERROR, r"^call\(.float \*z"),
    Difference("Passes any array", REFUSES, r'^call\(.float \*x.*A\("i4"\)'),
    Difference("Refuses Python numbers", ACCEPTS, r"^call\(.*, 2(\.0)?, OUT"),
    Difference("`managed_empty` fails", ACCEPTS, "managed_zeros"),
    Difference("A wrong argument raises", OTHER_ERROR, r"colour=1|mem_alloc\(1.0"),
    Difference("A wrong argument raises", ACCEPTS, r"mem_alloc\(np.int64|block=\(1, 1\)"),
    Difference("`get_version()` is the toolkit", OTHER_RESULT, "get_version"),
    # Compiler
    Difference("C++ headers such as", ACCEPTS, "cuda_fp16"),
    Difference("`sqrt(4)`", ACCEPTS, r"sqrt\(4\)"),
    Difference("Texture and surface references", ACCEPTS, "get_texref"),
    # Arrays
    Difference(
        "Refuses many mixes of types",
        ACCEPTS,
        r"^(a = )?(-|2 - |np.float64\(4\) . )?[AB]\(.\w+.\)(; a)?( ([-+*/]=?|\*\*) |$)",
        r"^(ga.(where|if_positive|m..imum|logical_\w+|dot|concatenate|stack)|cumath.\w+)\(",
        r'"\)\.(astype|fill|mul_add)\(|m..\(A\("\?|a\[0\] = ',
    ),
    Difference("Refuses views with gaps", ACCEPTS, r"\[:, 1:?\]|\[.*:-?[12]\]|C\(\) \+ C\(\)\[0\]"),
    Difference("Most operations on an empty", ACCEPTS, r"(empty|zeros|ones)\(0,|arange\(3, 3"),
    Difference(
        "Has no `//`",
        ACCEPTS,
        r' (//|%) |^(float|int)\(|== (None|"x")|^A\("f4"\)\[(np|\[|I)',
        r"^gpu\((np.float32|\[)|^ga.arange\(0, ",
    ),
    Difference("Some functions do not run", ACCEPTS, r'^ga.(multi_)?take|"new"|get_pow_kernel'),
    Difference(
        "A mistake with arrays raises",
        OTHER_ERROR,
        r'[+*]= B\("c8|\(B\("c8"\)\)|\[:3\]$|"x"$|C\(\) \+ A',
        r'^ga.zeros\((-1|2.0)|1"\)\(\)$|m..\(ga.empty',
    ),
    Difference("multiplies by its reciprocal", ROUNDING, r"\) / (2.5|3)$|\) \*\* "),
    Difference(
        "`unsigned -= float`",
        OTHER_RESULT,
        r'A\("u1"\); a -= B\("f4|A\("i4"\) [-+] 0.0|\.\.\., None',
        r'^cumath.(frexp|modf|fmod|ldexp)\(.\("f8',
    ),
    Difference("read any array as the declared", REFUSES, r'"f4"\); ElementwiseKernel\("unsigned'),
    Difference("An array plus a host array", REFUSES, r"\+ host"),
    Difference("changes only a copy", REFUSES, r"real.fill|a\[1\] = a\[1\], a"),
    Difference("Its array interface names no stream", OTHER_RESULT, r'\["stream"\]'),
    Difference("Arrays allocate with", OTHER_RESULT, "allocator is"),
    Difference("`gpudata` of an empty array", OTHER_RESULT, r"gpudata is None|np.zeros\(\(0, 3"),
    Difference("takes an allocation that is too small", REFUSES, r"GPUArray\(9"),
    Difference("The `base` of a view of a view", OTHER_RESULT, r"\[1:\].base|Hashable|Container"),
    Difference("Arrays have no DLPack", OTHER_RESULT, "__dlpack__"),
    Difference("`curandom.rand` has a generator", OTHER_RESULT, r"seed\(1\)"),
    # Tools
    Difference("`parse_c_arg` does not know", ACCEPTS, r"parse_c_arg\(.(long long|size_t)"),
    Difference("class reprs say", OTHER_RESULT, r"^cuda.__name__"),
]
