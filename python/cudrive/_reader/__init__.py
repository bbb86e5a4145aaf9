"""The one reader of C++: a lexer, a preprocessor and a parser of declarations.

It is imported only when the cache has no answer. It decides nothing about what a source means:
the compiler checks each condition that the reader evaluated, and compiles every edit.
"""
