"""NVIDIA's compilers and linker: finding them, and running them."""
