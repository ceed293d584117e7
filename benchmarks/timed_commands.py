"""Times `setpoint` commands inside one warm process, in whichever release is first on the path.

Reads a JSON list of arguments a line, and answers with the seconds on the clock and on the processor, and the output.
"""

import io
import json
import sys
import time
from contextlib import redirect_stdout

from setpoint.cli import main

for line in sys.stdin:
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as output:
        clock, processor = time.perf_counter(), time.process_time()
        try:
            main(json.loads(line))
        except SystemExit as ending:
            if ending.code:
                raise
        clock, processor = time.perf_counter() - clock, time.process_time() - processor
    print(json.dumps([clock, processor, output.buffer.getvalue().decode()]), flush=True)
