"""Upload, optimise, poll and predict through the client that openapi-python-client generates."""

import json
import sys
from importlib import import_module
from pathlib import Path

from setpoint_client import Client, models
from setpoint_client.api.analyses import list_analyses
from setpoint_client.api.datasets import upload_dataset
from setpoint_client.api.models import predict
from setpoint_client.api.optimize import get_optimize, submit_optimize
from setpoint_client.types import File

SUCCEEDED = models.AnalysisSummaryStatus.SUCCEEDED
url, examples, kinds = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
client = Client(url, raise_on_unexpected_status=True, timeout=120)

with (examples / "polymer.csv").open("rb") as file:
    dataset = upload_dataset.sync(client=client, body=File(file), name="polymer")
assert isinstance(dataset, models.Dataset)

request = models.OptimizeRequest.from_dict(json.loads((examples / "polymer.json").read_bytes()))
request.dataset = dataset.id
request.model = models.PolynomialSpec(method="polynomial")
submitted = submit_optimize.sync(client=client, body=request)
assert isinstance(submitted, models.OptimizeAnalysis)

analysis = get_optimize.sync(submitted.id, client=client, wait=60)
assert isinstance(analysis, models.OptimizeAnalysis) and isinstance(analysis.result, models.OptimizeResult)

point = models.PredictRequestPointsItem.from_dict(analysis.result.setting.to_dict())
answer = predict.sync(analysis.result.model_id, client=client, body=models.PredictRequest(points=[point]))
assert isinstance(answer, models.Predictions)

missing = get_optimize.sync("nothing", client=client)
assert isinstance(missing, models.Problem) and missing.code == "analysis_not_found"

# A result that the client cannot parse would be left as a plain dictionary.
for kind in kinds:
    [latest] = list_analyses.sync(client=client, kind=kind, status=SUCCEEDED, limit=1).items
    word = kind.replace("-", "_")
    result = import_module(f"setpoint_client.api.{word}.get_{word}").sync(latest.id, client=client).result
    assert type(result).__module__.startswith(models.__name__), kind

print(json.dumps([analysis.result.probability, answer.predictions[0].probability]))
