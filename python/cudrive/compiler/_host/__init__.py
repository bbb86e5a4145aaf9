"""What nvcc takes from the host's compiler, and the host code that NVRTC cannot compile."""
