"""`cudrive doctor`.

`examination` starts `probe` in a child process, which runs `checks` one by one. Only the child
imports NumPy and the extension, so the parent outlives whatever they or the driver do. It passes
the findings through `privacy` before any is shown.
"""
