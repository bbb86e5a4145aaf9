// The smallest extension that uses NumPy. Each macro adds one fault that has broken real wheels.
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#ifdef NUMPY_IN_CONSTRUCTOR
static const int imported_too_early = _import_array();
#endif

#ifdef LEAKED_SYMBOL
extern "C" Py_EXPORTED_SYMBOL int leaked_helper() { return 0; }
#endif

#ifdef CALLS_LIBRARY
extern "C" int cuInit(unsigned flags);
#endif

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core"};

PyMODINIT_FUNC PyInit__core() {
  import_array();
#ifdef CALLS_LIBRARY
  cuInit(0);
#endif
  return PyModule_Create(&definition);
}
