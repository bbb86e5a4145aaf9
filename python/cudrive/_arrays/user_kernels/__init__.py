"""The arguments of kernels that users write, and the checks that keep those kernels in bounds."""
