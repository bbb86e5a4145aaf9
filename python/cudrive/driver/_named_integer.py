"""The base of the driver's enumerations.

enum.IntEnum would do, but building 300 members with it is a third of the time of an import.
"""

from __future__ import annotations

import operator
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

    name: str | None = None

    def __init_subclass__(cls) -> None:
        cls.__module__ = cls.__module__.partition("._")[0]  # Pickles name public modules only.
        cls.names, cls.values = {}, {}
        for name, value in list(vars(cls).items()):
            if name.isupper():
                member = cls.names[name] = int.__new__(cls, value)
                member.name = name
                cls.values.setdefault(value, member)
                setattr(cls, name, member)

    def __new__(cls, value: int) -> Self:
        # Programs make nameless members for combined flags, and for what a newer driver has added.
        value = operator.index(value)
        member: Self = cls.values[value] if value in cls.values else int.__new__(cls, value)
        return member

    @classmethod
    def checked(cls, value: int) -> Self:
        """The member that has this value, or a ValueError that lists the members."""
        if value not in cls.values:
            raise ValueError(f"{value!r} is no {cls.__name__}. It has: {', '.join(cls.names)}.")
        return cls(value)

    def __reduce__(self) -> tuple[type[Self], tuple[int]]:
        return type(self), (int(self),)

    def __str__(self) -> str:
        return self.name or str(int(self))

    def __repr__(self) -> str:
        return type(self).__name__ + (f".{self.name}" if self.name else f"({self})")
