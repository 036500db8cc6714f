"""Exports real models from the Hugging Face hub, each with its FP16 conversion and real inputs: real_models.py FOLDER

It needs an environment of its own:
    pip install torch torchvision transformers timm onnx onnxscript onnxruntime scikit-image
The photographs are those that ship with scikit-image.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import skimage
import timm
import torch
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
from transformers import AutoModel, AutoTokenizer, DetrForObjectDetection

PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")
SENTENCES = (
    "The upgrade made every build slower.",
    "A cat sleeps on the warm windowsill all afternoon.",
    "Please send the verbose log and the exact command.",
    "Rain is expected in the north by Tuesday evening, with strong winds along the coast.",
)


class Heads(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        result = self.model(*inputs)
        return tuple(result[name] for name in self.names)


def photos(size):
    resized = [skimage.transform.resize(getattr(skimage.data, name)(), (size, size)) for name in PHOTOS]
    return ((np.stack(resized) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(0, 3, 1, 2).astype("f")


def export(stem, model, inputs, outputs):
    """Two items to a batch, so that the four real ones make two samples."""
    example = tuple(torch.from_numpy(values[:2]) for values in inputs.values())
    path = f"{stem}.onnx"
    torch.onnx.export(
        model.eval(), example, path, input_names=list(inputs), output_names=outputs, opset_version=17, dynamo=False
    )
    half = OnnxModel(convert_float_to_float16(onnx.load(path), keep_io_types=True))
    half.topological_sort()
    onnx.save(half.model, f"{stem}.fp16.onnx")
    np.savez(stem, **inputs)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    export(
        folder / "resnet50", timm.create_model("resnet50.a1_in1k", pretrained=True), {"image": photos(224)}, ["logits"]
    )
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokens = AutoTokenizer.from_pretrained(name)(
        list(SENTENCES), padding="max_length", max_length=32, return_tensors="np"
    )
    encoder = Heads(AutoModel.from_pretrained(name, attn_implementation="eager"), ["last_hidden_state"])
    export(folder / "minilm", encoder, {key: tokens[key] for key in ("input_ids", "attention_mask")}, encoder.names)
    detr = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50", attn_implementation="eager")
    detector = Heads(detr, ["logits", "pred_boxes"])
    export(folder / "detr", detector, {"image": photos(384)}, detector.names)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
