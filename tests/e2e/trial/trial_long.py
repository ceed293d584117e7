from dataclasses import replace

from setpoint.models_core.analyses import trial

KIND = replace(trial.KIND, name="trial-long", long=True)
