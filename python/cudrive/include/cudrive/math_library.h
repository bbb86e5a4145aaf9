// What device code can use from the headers of cuBLAS, cuFFT, cuSPARSE and cuSOLVER.
#pragma once

extern "C++" {
#include <cuComplex.h>
#ifdef CUDRIVE_NAMES_HALF
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif
}

typedef float cufftReal;
typedef double cufftDoubleReal;
typedef cuComplex cufftComplex;
typedef cuDoubleComplex cufftDoubleComplex;
typedef int cufftHandle;
typedef struct cublasContext* cublasHandle_t;
