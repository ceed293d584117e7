"""Speed and memory beside the peers (`python -m benchmarks`), and simulation studies of accuracy."""

import os

# Must precede the first import of NumPy.
for _variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_variable] = "1"
