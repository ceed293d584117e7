import os
from pathlib import Path

import pytest

from benchmarks.harness import EXAMPLES as EXAMPLES
from benchmarks.harness import analyse as analyse
from benchmarks.harness import clean_table as clean_table

ROOT = Path(__file__).parent.parent


def unavailable(reason):
    """Skips for want of a program or data; fails where nothing may be skipped."""
    if os.environ.get("SETPOINT_NO_SKIP"):
        pytest.fail(reason)
    pytest.skip(reason)


def codes(outcome):
    return {notice.code for notice in outcome.notices}


def message(outcome, code):
    return " ".join(notice.message for notice in outcome.notices if notice.code == code)


def named(*names):
    return [{"name": name} for name in names]
