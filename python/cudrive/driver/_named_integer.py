"""The base of the driver's enumerations.

enum.IntEnum would do, but building 300 members with it is a third of the time of an import.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from typing_extensions import Self

_Member = TypeVar("_Member")


class _Enumeration(type):
    #: The members by name, and by value.
    names: dict[str, Any]
    values: dict[int, Any]

    def __iter__(cls: type[_Member]) -> Iterator[_Member]:
        members: dict[int, _Member] = vars(cls)["values"]
        return iter(members.values())


class NamedInteger(int, metaclass=_Enumeration):
    """An integer whose `str()` is its bare name, which programs use as a key."""

    name: str

    def __init_subclass__(cls) -> None:
        cls.names, cls.values = {}, {}
        for name, value in list(vars(cls).items()):
            if name.isupper():
                if value not in cls.values:
                    cls.values[value] = int.__new__(cls, value)
                    cls.values[value].name = name
                cls.names[name] = cls.values[value]
                setattr(cls, name, cls.values[value])

    def __new__(cls, value: int) -> Self:
        if value not in cls.values:
            raise ValueError(f"{value!r} is no {cls.__name__}. It has: {', '.join(cls.names)}.")
        member: Self = cls.values[value]
        return member

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"
