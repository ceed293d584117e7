"""With this folder on PYTHONPATH, every Setpoint process, children included, also knows the trial kinds."""

from pathlib import Path

import models_core.analyses
from models_core.analyses import catalogue

models_core.analyses.__path__.append(str(Path(__file__).parent))
catalogue.KIND_NAMES = ("fit", "optimize", "trial", "trial-long")
