"""The one reader of C++: a lexer, a preprocessor and a parser of declarations.

The compiler imports it only when the cache has no answer, and the parameters of element-wise
kernels need only the lexer. It decides nothing about what a source means: the compiler checks each
condition that the reader evaluated, and compiles every edit.
"""
