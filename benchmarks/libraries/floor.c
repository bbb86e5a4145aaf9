/* The least that a launch can cost: cuLaunchKernel in a C loop. It needs no CUDA header. */

typedef int (*LaunchKernel)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                            void* stream, void** parameters, void** extra);

int launch_repeatedly(LaunchKernel launch, void* function, int count, void* out, void* a, void* b,
                      int threads) {
  void* parameters[] = {&out, &a, &b, &threads};
  int status = 0;
  for (int i = 0; i < count && status == 0; ++i) {
    status = launch(function, 1, 1, 1, (unsigned)threads, 1, 1, 0, 0, parameters, 0);
  }
  return status;
}
