"""Writing the engine's kernels and planning their launches. `device/` holds their C++."""
