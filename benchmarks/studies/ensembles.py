"""The ensemble rules on printing ink: 20 runs to train and 7 to test, then with the replicates redrawn.

`python -m benchmarks.studies.ensembles [REDRAWS]`
"""

import json
import sys

from benchmarks.harness import EXAMPLES, analyse, clean_table, print_table

MULTIPLES = [0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 3.5, 4]

if __name__ == "__main__":
    request = json.loads((EXAMPLES / "printing_ink_compare.json").read_text(encoding="utf-8"))
    redraws = int(sys.argv[1]) if sys.argv[1:] else 20
    table = clean_table(EXAMPLES / "printing_ink.csv")
    result = analyse("compare", table, **request, noise_multiples=MULTIPLES, noise_repeats=redraws).result
    for sheet in result.sheets():
        print(f"\n{sheet.title}\n")
        rows = ([f"{cell:.4g}" if isinstance(cell, float) else cell for cell in row] for row in sheet.rows)
        print_table(sheet.columns, rows)
