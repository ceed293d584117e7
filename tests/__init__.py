import os

# Must precede the first import of NumPy: small matrices are slower on several threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
