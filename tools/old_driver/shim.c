// The one entry point that the shim answers itself.
int cuDriverGetVersion(int* version) {
  *version = VERSION;
  return 0;
}
