"""The whole `pareto` job through the Python interface, beside NSGA-II on the same quadratics and the same box."""

from collections.abc import Iterator
from io import BytesIO

import numpy as np
import pandas as pd
from pymoo.indicators.hv import HV

import setpoint
from benchmarks import peers
from benchmarks.harness import Row, in_turns
from benchmarks.workloads import Workload, factors, workloads
from setpoint.models_core.domain.arrays import Floats


def measure(work: Workload) -> Row:
    table = pd.read_csv(BytesIO(work.table))
    request = work.request | {"factors": factors(3, low=0, high=1), "region": "box"}
    u, y = np.hsplit(table.to_numpy(), [3])

    def front() -> Floats:
        points = setpoint.run("pareto", table, cores=1, **request).result.points
        return np.array([[*point.setting.values()] for point in points])

    own, peer = (peers.goal_costs(peers.PlainModel(u, y), x) for x in (front(), work.peer_work()))
    # On the peer's own range, with the usual reference point a tenth beyond its worst.
    volume = HV(ref_point=np.full(2, 1.1))
    own_volume, peer_volume = (
        volume((each - peer.min(axis=0)) / np.ptp(peer, axis=0)) for each in (own, peer)
    )
    seconds, peer_seconds = in_turns(front, work.peer_work, 5)
    job = f"`pareto`, {work.size}"
    note = (
        f"hypervolume {own_volume:.4f} from {len(own)} points; the peer's {peer_volume:.4f} from {len(peer)}"
    )
    return Row(job, seconds, work.peer, peer_seconds, note)


def run() -> Iterator[Row]:
    for scale in (1, 10):
        work = next(each for each in workloads(scale, np.random.default_rng()) if each.kind == "pareto")
        yield measure(work)
