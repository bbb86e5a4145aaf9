"""Every family of instructions that is tested, by name."""

from simulator.instructions import (
    bit_cases,
    conversion_cases,
    float_cases,
    integer_cases,
    memory_cases,
    warp_cases,
)

FAMILIES = {
    family.__name__: family
    for family in (
        integer_cases.integer,
        integer_cases.carry,
        integer_cases.video,
        bit_cases.bits,
        bit_cases.moves,
        float_cases.half,
        float_cases.single,
        float_cases.double,
        float_cases.approximate,
        conversion_cases.conversions,
        conversion_cases.comparisons,
        memory_cases.memory,
        memory_cases.atomics,
        warp_cases.warp,
    )
}
