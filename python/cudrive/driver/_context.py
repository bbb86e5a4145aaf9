"""Devices and contexts."""

from __future__ import annotations

import operator
import weakref
from types import TracebackType
from typing import TYPE_CHECKING, NoReturn, SupportsIndex

from cudrive import _core
from cudrive.driver import _constants
from cudrive.driver._constants import compute_mode, ctx_flags, device_attribute

if TYPE_CHECKING:
    from typing_extensions import Self

_INVALID_VALUE = 1


class Device:
    """A GPU, by its number or its PCI bus id.

    Each `device_attribute` is also an attribute in lower case, such as ``warp_size``.
    """

    def __init__(self, number: SupportsIndex | str) -> None:
        if isinstance(number, str):
            self._handle = _core.device_by_pci_bus_id(number)
        else:
            self._handle = _core.device_by_number(operator.index(number))

    @staticmethod
    def count() -> int:
        """How many devices this process sees."""
        return _core.device_count()

    def name(self) -> str:
        """The product's name."""
        return _core.device_name(self._handle)

    def pci_bus_id(self) -> str:
        """Where it is on the bus, such as ``0000:01:00.0``."""
        return _core.device_pci_bus_id(self._handle)

    def compute_capability(self) -> tuple[int, int]:
        """The major and minor version of its architecture."""
        return (
            self.get_attribute(device_attribute.COMPUTE_CAPABILITY_MAJOR),
            self.get_attribute(device_attribute.COMPUTE_CAPABILITY_MINOR),
        )

    def total_memory(self) -> int:
        """Its memory, in bytes."""
        return _core.device_memory(self._handle)

    def get_attribute(self, attr: int) -> int:
        """Read a `device_attribute`."""
        value = _core.device_attribute(self._handle, attr)
        return compute_mode(value) if attr == device_attribute.COMPUTE_MODE else value

    def get_attributes(self) -> dict[device_attribute, int]:
        """Every `device_attribute` that this driver knows."""
        attributes = {}
        for attribute in device_attribute:
            try:
                attributes[attribute] = self.get_attribute(attribute)
            except _core.LogicError as error:
                if error.code != _INVALID_VALUE:
                    raise
        return attributes

    def can_access_peer(self, dev: Device) -> bool:
        """Whether its kernels can use the memory of `dev`."""
        return _core.device_can_access_peer(self._handle, dev._handle)

    def make_context(self, flags: int = ctx_flags.SCHED_AUTO) -> Context:
        """Create a private context, and push it."""
        return wrapped(_core.create_context(self._handle, flags))

    def retain_primary_context(self) -> Context:
        """The context that CUDA's other libraries share. It is not pushed."""
        return wrapped(_core.retain_primary_context(self._handle))

    def __getattr__(self, name: str) -> int:
        attribute = device_attribute.names.get(name.upper())
        if attribute is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self.get_attribute(attribute)

    def __eq__(self, other: object) -> bool:
        return self._handle == other._handle if isinstance(other, Device) else NotImplemented

    def __hash__(self) -> int:
        return self._handle

    def __repr__(self) -> str:
        return f"Device({self._handle})"


class Context:
    """The home of memory, streams and kernels on one device.

    Each thread has a stack of contexts, and the top one is current. ``with context:`` pushes and
    pops. The static methods act on the current context.
    """

    _state: _core.Context
    _hold: object

    def __init__(self) -> None:
        raise TypeError("A Context comes from Device.make_context or retain_primary_context.")

    @property
    def handle(self) -> int:
        """The CUcontext, as an integer."""
        return self._state.handle

    def push(self) -> None:
        """Make it current in this thread."""
        self._state.push()

    @staticmethod
    def pop() -> None:
        """Make the previous context current again."""
        _core.pop_context()

    def detach(self) -> None:
        """Drop one reference. After the last, the context and its resources cannot be used.

        Page-locked and managed arrays stay readable for as long as they live.
        """
        self._state.detach()

    @staticmethod
    def attach(flags: int = 0) -> Context:
        """Take one more reference to the current context."""
        if flags:
            raise ValueError(f"flags must be 0, not {flags}.")
        return wrapped(_core.attach_context())

    @staticmethod
    def get_current() -> Context | None:
        """The current context, whichever library made it so, or None."""
        current = _core.current_context()
        return None if current is None else wrapped(current)

    @staticmethod
    def get_device() -> Device:
        """The current context's device."""
        return Device(_core.current_device())

    @staticmethod
    def synchronize() -> None:
        """Wait for all work in the current context."""
        _core.synchronize()

    def get_api_version(self) -> int:
        """The version of the API that created it."""
        return self._state.api_version()

    @staticmethod
    def get_limit(limit: int) -> int:
        """Read a `limit`."""
        return _core.get_limit(limit)

    @staticmethod
    def set_limit(limit: int, value: SupportsIndex) -> None:
        """Set a `limit`."""
        _core.set_limit(limit, value)

    @staticmethod
    def get_cache_config() -> _constants.func_cache:
        """The preferred division of on-chip memory."""
        return _constants.func_cache(_core.get_cache_config())

    @staticmethod
    def set_cache_config(cc: int) -> None:
        """Prefer shared memory or L1 cache, with `func_cache`."""
        _core.set_cache_config(cc)

    @staticmethod
    def get_shared_config() -> _constants.shared_config:
        """The width of a shared memory bank."""
        return _constants.shared_config(_core.get_shared_config())

    @staticmethod
    def set_shared_config(sc: int) -> None:
        """Ask for a bank width, with `shared_config`."""
        _core.set_shared_config(sc)

    @staticmethod
    def enable_peer_access(peer: Context, flags: int = 0) -> None:
        """Let the current context's kernels use the memory of `peer`."""
        peer._state.enable_as_peer(flags)

    @staticmethod
    def disable_peer_access(peer: Context, flags: int = 0) -> None:
        """Undo `enable_peer_access`."""
        peer._state.disable_as_peer()

    def __enter__(self) -> Self:
        self.push()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self._state.leave()
        except _core.Error:
            # An exception from inside the `with` block must not be hidden by this one.
            if error is None:
                raise

    # Handles are not compared, because the driver reuses that of a destroyed context.
    def __eq__(self, other: object) -> bool:
        return self._state is other._state if isinstance(other, Context) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Context belongs to its process. Make a new one in the other process.")

    def __repr__(self) -> str:
        return f"<{self._state.describe()}>"


_wrappers: weakref.WeakValueDictionary[int, Context] = weakref.WeakValueDictionary()


def wrapped(core: _core.Context) -> Context:
    """The one Context for `core`, so that attributes set on it are there next time."""
    context = _wrappers.get(id(core))
    if context is None:
        context = Context.__new__(Context)
        context._state = core
        context._hold = core.hold()
        _wrappers[id(core)] = context
    return context


def core_of(context: Context | None) -> _core.Context | None:
    return None if context is None else context._state
