from dataclasses import replace

from models_core.analyses import trial

KIND = replace(trial.KIND, name="trial-long", long=True)
