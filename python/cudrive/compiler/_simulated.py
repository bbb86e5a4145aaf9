"""Code for the simulator: the PTX of a real compilation, with the registers that it took."""

from cudrive._image.cubin import Cubin
from cudrive._simulator.cards import PTX_MARK, trailer

from ._image import Outcome


def for_simulator(outcome: Outcome, *, keep_machine_code: bool) -> Outcome:
    """Give the PTX in the machine code's place, or after it, where a real driver does not look."""
    if outcome.code is None:
        return outcome
    ptx = outcome.ptx.rstrip(b"\0") + PTX_MARK
    code = outcome.code
    outcome = outcome._replace(registers=Cubin(code).register_counts())
    if keep_machine_code and not outcome.compiler.target.startswith("compute"):
        return outcome._replace(code=code + trailer(ptx, outcome.compiler.target))
    compiler = outcome.compiler._replace(target=outcome.compiler.target.replace("sm", "compute"))
    return outcome._replace(code=ptx, ptx=ptx, compiler=compiler)
