"""Collects the submodules that cudrive's `pycuda` imports by name. A real PyCUDA is left alone."""

from PyInstaller.utils.hooks import collect_submodules

from cudrive import _pycuda_name

if _pycuda_name.is_alias(_pycuda_name.find_provider()):
    hiddenimports = collect_submodules("pycuda")
