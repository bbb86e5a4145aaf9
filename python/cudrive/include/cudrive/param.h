// <sys/param.h>, whose two macros sources define for themselves only if it has not.
#pragma once

#define MIN(__a, __b) (((__a) < (__b)) ? (__a) : (__b))
#define MAX(__a, __b) (((__a) > (__b)) ? (__a) : (__b))
