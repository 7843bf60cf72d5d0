"""Export the models of torch_models.py with both of PyTorch's exporters."""

from pathlib import Path

import onnx
import torch
from torch_models import Images, Sequence, seeded

EXPORTS = {
    "script_opset11_fixed": {"dynamo": False, "opset_version": 11},
    "script_symbolic": {"dynamo": False, "dynamic_axes": {"x": {0: "batch"}}},
    "dynamo_fixed": {"dynamo": True},
    "dynamo_symbolic": {"dynamo": True, "dynamic_shapes": [{0: torch.export.Dim("batch")}]},
}

for kind in (Images, Sequence):
    for name, options in EXPORTS.items():
        path = Path(__file__).with_name(f"torch_{kind.__name__.lower()}_{name}.onnx")
        example = (torch.zeros(2, *kind.sample),)
        torch.onnx.export(
            seeded(kind), example, path, input_names=["x"], external_data=False, **options
        )
        # The notes hold tracebacks, with the paths of whoever exported the model.
        model = onnx.load(path)
        for part in (model.graph, *model.graph.node, *model.graph.value_info):
            part.ClearField("metadata_props")
            part.ClearField("doc_string")
        onnx.save(model, path)
