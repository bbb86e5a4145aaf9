// The driver calls that the real PyCUDA makes and cudrive does not, in terms of the simulator's.
#include <stddef.h>

struct Shape2D {
  size_t width, height;
  int format;
  unsigned channels;
};
struct Shape3D {
  size_t width, height, depth;
  int format;
  unsigned channels, flags;
};

int cuArray3DCreate_v2(void** array, const struct Shape3D* shape);
int cuCtxCreate_v2(void** context, unsigned flags, int device);
int cuCtxDestroy_v2(void* context);
int cuDeviceGetAttribute(int* value, int attribute, int device);
int cuEventElapsedTime(float* milliseconds, void* start, void* end);
int cuModuleLoadDataEx(void** module, const void* image, unsigned count, int* names, void** values);

enum { kComputeCapabilityMajor = 75, kComputeCapabilityMinor = 76 };

int cuArrayCreate_v2(void** array, const struct Shape2D* flat) {
  const struct Shape3D shape = {flat->width, flat->height, 0, flat->format, flat->channels, 0};
  return cuArray3DCreate_v2(array, &shape);
}

int cuCtxCreate_v4(void** context, void* parameters, unsigned flags, int device) {
  return cuCtxCreate_v2(context, flags, device);
}

int cuCtxDetach(void* context) { return cuCtxDestroy_v2(context); }

int cuDeviceComputeCapability(int* major, int* minor, int device) {
  const int status = cuDeviceGetAttribute(major, kComputeCapabilityMajor, device);
  return status ? status : cuDeviceGetAttribute(minor, kComputeCapabilityMinor, device);
}

int cuEventElapsedTime_v2(float* milliseconds, void* start, void* end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

int cuModuleLoadData(void** module, const void* image) {
  return cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}

// PyCUDA states the block again in each launch.
int cuFuncSetBlockShape(void* function, int x, int y, int z) { return 0; }
