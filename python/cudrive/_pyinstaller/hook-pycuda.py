"""Collects the submodules that cudrive's `pycuda` imports by name. A real PyCUDA is left alone."""

from PyInstaller.utils.hooks import collect_submodules

from cudrive._pycuda import alias

if alias.is_alias(alias.find_provider()):
    hiddenimports = collect_submodules("pycuda")
