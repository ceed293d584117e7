"""With this folder on PYTHONPATH, every Setpoint process, children included, also knows the trial kinds."""

from pathlib import Path

from setpoint.models_core import analyses, stored
from setpoint.models_core.analyses import catalogue

analyses.__path__.append(str(Path(__file__).parent))
catalogue.KIND_NAMES = ("fit", "optimize", "trial", "trial-long")
stored.MODEL_TYPES["trial"] = "setpoint.models_core.analyses.trial:TrialModel"
