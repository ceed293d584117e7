"""Supervised child processes, for work that may crash, hang or eat memory.

A child has no database or broker. It is sent a function's name and some byte strings, and answers with more.
"""

# Two children with two BLAS threads each ran 6 to 20 times slower than with one.
ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
