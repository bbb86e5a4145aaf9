"""Stands for the package `mako`, which whoever imports this must have installed."""

import mako.template


def __getattr__(name: str) -> object:
    return getattr(mako, name)
