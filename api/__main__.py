"""`python -m setpoint.api > openapi.json` rewrites the committed OpenAPI document."""

import json

from setpoint.api.app import bare_app

print(json.dumps(bare_app().openapi(), indent=1))
