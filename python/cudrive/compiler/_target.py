"""What to compile for: the architecture, and machine code or PTX."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from cudrive import driver
from cudrive._patterns import lazy_regex
from cudrive._simulator import cards

from ._errors import CompileError, UnsuitableCompilerError, install_advice
from ._options import Options

FORMATS = ("cubin", "ptx", "fatbin")
_ARCHITECTURE = lazy_regex(r"(sm|compute)_(\d{2,3})([af]?)")
_THIS_DEVICE = ("native", "all", "all-major")


class Target(NamedTuple):
    number: int
    """The compute capability, as in 90 for 9.0."""
    format: str = "cubin"
    suffix: str = ""
    """The letter of an architecture with features of its own, as in sm_90a."""
    as_asked: bool = True
    """False if the simulator needs machine code only to count its registers, and gets the PTX."""
    virtual: int = 0
    """The older architecture for which the source is read, as in arch=compute_75,code=sm_86."""
    driver_version: int | None = None
    """The driver that will load the code, if one will."""
    card: int = 0
    """The GPU that will run it, if it is PTX which cudrive is about to load."""

    @property
    def name(self) -> str:
        return f"{'compute' if self.format == 'ptx' else 'sm'}_{self.number}{self.suffix}"

    def runs_on(self, capability: int) -> bool:
        if self.suffix == "a":
            return self.number == capability
        same_family = self.number // 10 == capability // 10
        return self.number <= capability and (
            same_family or (self.format == "ptx" and not self.suffix)
        )

    def is_too_new(self, compiler: tuple[int, int]) -> bool:
        """A driver runs machine code from a later minor version of CUDA, but reads no such PTX."""
        major, minor = compiler
        return bool(self.card) and 1000 * major + 10 * minor > (self.driver_version or 10**6)

    def as_machine_code(self) -> "Target":
        """The code that the driver would have made of this PTX."""
        if self.suffix or self.number == self.card:
            return self._replace(format="cubin", card=0)
        return Target(
            self.card, "cubin", "", True, self.virtual or self.number, self.driver_version
        )

    def within(self, supported: Collection[int], compiler: str) -> "Target":
        """Fit the target to a compiler: a GPU that it does not know gets PTX for an older one."""
        if self.number in supported:
            return self
        older = [number for number in supported if number < self.number]
        if older and not self.suffix:
            return self._replace(number=max(older), format="ptx")
        known = ", ".join(f"sm_{number}" for number in sorted(supported))
        if older:
            advice = "Use a newer CUDA compiler."
        elif self.number >= 50:
            advice = f"This GPU needs CUDA 12's compiler: {install_advice(12)}"
        else:
            advice = "CUDA 12 and 13 need compute capability 5.0 or more."
        raise UnsuitableCompilerError(
            f"{compiler} cannot compile for {self.name}; it knows {known}. {advice}"
        )


def choose_target(
    arch: str | None, code: str | None, format: str, options: Options, *, will_load: bool
) -> Target:
    """Take the target from the arguments, the options or the current context, in that order."""
    if format not in FORMATS:
        raise ValueError(f"target is {format!r}; it takes {', '.join(map(repr, FORMATS))}")
    targets = list(_asked_for(arch, code, format, options, will_load))
    best = _best_of(targets, format)
    if driver.is_simulator() and (will_load or not targets):
        if not best.runs_on(_current_capability()):
            raise cards.cannot_run(best.name)
        return best._replace(format="cubin", as_asked=False)
    if will_load and best.format == "ptx" and best.runs_on(card := _current_capability()):
        best = best._replace(card=card)
    return best._replace(driver_version=_driver_version())


def fat_binary_targets(arch: str | None, code: str | None, options: Options) -> list[Target]:
    """List every target that is named, the oldest first, or else give the current device's."""
    names: list[str | None] = [*arch.replace(",", " ").split()] if isinstance(arch, str) else [arch]
    asked = {target for name in names for target in _asked_for(name, code, "cubin", options, False)}
    # Machine code comes with its PTX.
    asked -= {target._replace(format="ptx") for target in asked if target.format == "cubin"}
    if asked:
        return sorted(asked)
    return [Target(_current_capability(), as_asked=False, driver_version=_driver_version())]


def _asked_for(
    arch: str | None, code: str | None, format: str, options: Options, will_load: bool
) -> Iterator[Target]:
    """List the code that nvcc would make. The option -arch by itself means PTX as well."""
    archs = [arch] if arch else options.architectures.get("-arch", [])[-1:]
    codes = re.split(r"[\s,]+", code.strip('"[] ')) if code else options.architectures.get("-code")
    groups = [(archs[0] if archs else codes[0], codes)] if codes else [(a, [a]) for a in archs]
    for virtual, names in [*groups, *options.gencodes]:
        for name in (name for name in names if name not in _THIS_DEVICE):
            target = _parse(name, format)
            base = target if virtual in _THIS_DEVICE else _parse(virtual, format)
            yield target._replace(virtual=base.number if base.number < target.number else 0)
    if will_load and not (codes or arch) and archs and archs[0].startswith("sm"):
        yield _parse(archs[0], "ptx")


def _best_of(targets: list[Target], format: str) -> Target:
    """Choose as a driver would from a fatbin: the newest machine code that runs, or else PTX."""
    if not targets:
        return Target(_current_capability(), format)
    machine_code = [target for target in targets if target.format != "ptx"] or targets
    is_one = len({target.number for target in machine_code}) == 1
    try:
        number = _current_capability() if len(set(targets)) > 1 else None
    except driver.Error:
        if not is_one:
            raise
        number = None  # With no device to choose by, the one kind of machine code will do.
    runnable = [target for target in targets if number and target.runs_on(number)]
    if runnable:
        return max(runnable, key=lambda each: (each.format != "ptx", each.number, each.suffix))
    return machine_code[0] if is_one or number is None else Target(number, format)


def _parse(name: str, format: str) -> Target:
    match = _ARCHITECTURE.fullmatch(name) if isinstance(name, str) else None
    if match is None:
        raise CompileError(
            f"{name!r} is not an architecture: give one such as 'sm_80', 'sm_90a' or "
            "'compute_80', or none for the current device's"
        )
    kind, number, suffix = match.groups()
    return Target(int(number), "ptx" if kind == "compute" else format, suffix)


def _current_capability() -> int:
    if driver.is_simulator():
        return cards.capability()
    major, minor = driver.Context.get_device().compute_capability()
    return major * 10 + minor


def _driver_version() -> int | None:
    if driver.is_simulator():
        return None  # It takes code from any compiler.
    try:
        return driver.get_driver_version()
    except driver.Error:
        return None  # Compiling for a named architecture needs no driver.
