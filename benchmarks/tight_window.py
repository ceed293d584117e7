"""A simulated process of 8 factors and 6 responses whose limits are so tight that a random setting never conforms."""

import numpy as np
from scipy.special import ndtr

from benchmarks.processes import factor_names, latin_hypercube, table_of
from setpoint.models_core.domain.table import Table

FACTORS, RESPONSES, RUNS = 8, 6, 150
NOISE, HALF_WIDTH = 0.01, 0.035


class TightWindow:
    """Each response is a random quadratic, centred in its limits at one hidden setting."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.slopes = rng.standard_normal((FACTORS, RESPONSES))
        self.curvatures = 0.3 * rng.standard_normal((RESPONSES, FACTORS, FACTORS))
        self.centres = self.mean(rng.uniform(0.2, 0.8, (1, FACTORS)))[0]
        u = latin_hypercube(RUNS, FACTORS, rng)
        y = self.mean(u) + NOISE * rng.standard_normal((RUNS, RESPONSES))
        self.table: Table = table_of(u, **{f"y{index}": column for index, column in enumerate(y.T)})
        self.request = {
            "factors": [{"name": name} for name in factor_names(FACTORS)],
            "responses": [
                {"name": f"y{index}", "lower": centre - HALF_WIDTH, "upper": centre + HALF_WIDTH}
                for index, centre in enumerate(self.centres.tolist())
            ],
        }

    def mean(self, u: np.ndarray) -> np.ndarray:
        x = 2 * u - 1
        return x @ self.slopes + np.einsum("ni,rij,nj->nr", x, self.curvatures, x)

    def true_probability(self, u: np.ndarray) -> np.ndarray:
        gaps = self.mean(u) - self.centres
        return np.prod(ndtr((HALF_WIDTH - gaps) / NOISE) - ndtr((-HALF_WIDTH - gaps) / NOISE), axis=1)
