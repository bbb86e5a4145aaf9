"""Compilers and Pythons for other systems than this one, under Wine, QEMU or Podman."""
