"""Every export beside `predict`, at settings that the export has not seen.

`python -m tests.services.export.agreement SEED` prints the largest gaps for models fitted to new data, and has blark
parse the whole file of each method.
"""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from blark.parse import parse_source_code

from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.export.program import program_of
from setpoint.services.export.description import Description
from setpoint.services.export.files import TARGETS
from tests.services.export import targets
from tests.services.export.cases import METHODS, SEEDED, released_models


@dataclass
class Export:
    model: object
    about: Description
    file: bytes

    @classmethod
    def of(cls, model, format, name="setpoint", **options):
        target, write = TARGETS[format]
        about = Description(program_of(model, target, **options), "id", name)
        return cls(model, about, write(about))

    def settings(self, count):
        """Some lie outside the tested region."""
        space, runs, rng, found = self.model.space, self.model.runs, np.random.default_rng(7), []
        while len(found) < count:
            first, second = runs[rng.integers(len(runs), size=2)]
            free = ~space.categorical & (space.sum_slopes == 0)
            x = (
                first
                + ~space.categorical * rng.random() * (second - first)
                + free * rng.normal(0, 0.4, len(space))
            )
            setting = {each.name: each.decode(value) for each, value in zip(space.factors, x, strict=True)}
            with suppress(InputError):
                self.model.encode([setting])
                found.append(setting)
        return found

    def rows(self, settings):
        return [
            [
                each.levels.index(own[each.name]) if each.levels else own[each.name]
                for each in self.about.factors
            ]
            for own in settings
        ]

    def gap(self, settings, results):
        """The largest over all outputs, as a share of the range of the response's data. A chance's range is 1."""
        gaps, predictions = [], self.model.predict(PredictRequest(points=settings)).predictions
        for prediction, result in zip(predictions, results, strict=True):
            assert result["valid"] == 1
            for output, name in zip(self.about.program.outputs, self.about.output_names, strict=True):
                if output.response is None:
                    gaps.append(result[name] - getattr(prediction, output.field))
                    continue
                response = self.model.every_response[output.response]
                expected = getattr(prediction.responses[output.response], output.field)
                extent = 1 if output.field == "probability" else np.ptp(response.scale.natural(response.y))
                gaps.append((result[name] - (1e100 if expected is None else expected)) / extent)
        return np.abs(gaps).max()


def c_gaps(exports, folder, count):
    library, gaps = targets.compiled({name: each.file for name, each in exports.items()}, folder), {}
    for name, export in exports.items():
        assert getattr(library, f"{name}_self_test")() == 0, name
        settings = export.settings(count)
        gaps[name] = export.gap(settings, targets.run_c(library, name, export.file, export.rows(settings)))
    return gaps


def structured_text_gap(export, count):
    settings = export.settings(count)
    return export.gap(
        settings, targets.run_structured_text(export.about.name, export.file, export.rows(settings))
    )


def main(seed):
    models = {name: fit(seed=seed) for name, fit in SEEDED.items()}
    models |= {f"released{number}": model for number, model in enumerate(released_models())}
    exports = {format: {} for format in TARGETS}
    for format, made in exports.items():
        for name, model in models.items():
            try:
                made[name] = Export.of(model, format, name)
            except InputError as refusal:
                print(f"{name} as {format}: {refusal.code}")
    with TemporaryDirectory() as folder:
        gaps = {"c": c_gaps(exports["c"], Path(folder), 100), "xlsx": {}}
        typed = [
            (name, each, setting) for name, each in exports["xlsx"].items() for setting in each.settings(1)
        ]
        books = [targets.typed_into(each.file, setting.values()) for _, each, setting in typed]
        for (name, each, setting), sheets in zip(
            typed, targets.recalculated(books, Path(folder)), strict=True
        ):
            gaps["xlsx"][name] = each.gap([setting], [targets.outputs_on(sheets[0])])
    gaps["st"] = {name: structured_text_gap(each, 20) for name, each in exports["st"].items()}
    for format, own in gaps.items():
        print(
            f"{format}: {len(own)} models, largest gap {max(own.values()):.1e}, of {max(own, key=own.get)}",
            flush=True,
        )
    for name in METHODS:
        parse_source_code(exports["st"][name].file.decode()).transform()
        print(f"blark parsed {name}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
