"""Exports the fleet from the Hugging Face hub into models/ and data/ beside this file, or under a given folder.

It needs an environment of its own:
    pip install torch transformers timm onnx onnxscript onnxruntime
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, DynamicCache, WhisperModel

SENTENCES = ("The upgrade made every build slower.", "Please send the verbose log and the exact command.")
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


class HiddenState(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(*inputs).last_hidden_state


class Decoder(torch.nn.Module):
    """Takes and gives the past keys and values as plain tensors."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, past: list[torch.Tensor]
    ) -> tuple[torch.Tensor, ...]:
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = self.model(input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        present = [tensor for layer in result.past_key_values.layers for tensor in (layer.keys, layer.values)]
        return result.logits, *present


def minilm(models: Path, data: Path) -> None:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokens = AutoTokenizer.from_pretrained(name)(list(SENTENCES), padding=True, return_tensors="np")
    inputs = {key: tokens[key] for key in ("input_ids", "attention_mask")}
    torch.onnx.export(
        HiddenState(AutoModel.from_pretrained(name, attn_implementation="eager")).eval(),
        tuple(map(torch.from_numpy, inputs.values())),
        models / "minilm.onnx",
        input_names=list(inputs),
        output_names=["embedding"],
        dynamic_axes={key: {0: "batch", 1: "sequence"} for key in (*inputs, "embedding")},
        opset_version=17,
        dynamo=False,
    )
    half = OnnxModel(convert_float_to_float16(onnx.load(models / "minilm.onnx"), keep_io_types=True))
    half.topological_sort()
    onnx.save(half.model, models / "minilm.fp16.onnx")
    np.savez(data / "minilm", **inputs)


def resnet50(models: Path, data: Path) -> None:
    torch.onnx.export(
        timm.create_model("resnet50.a1_in1k", pretrained=True).eval(),
        (torch.zeros(1, 3, 224, 224),),
        models / "resnet50.onnx",
        input_names=["image"],
        output_names=["logits"],
        opset_version=17,
        dynamo=False,
    )


def whisper(models: Path, data: Path) -> None:
    """At opset 23, attention is one operator and the weights are external data."""
    encoder = HiddenState(WhisperModel.from_pretrained("openai/whisper-tiny").encoder).eval()
    for name, opset in (("whisper-encoder", 17), ("whisper-encoder.opset23", 23)):
        torch.onnx.export(
            encoder,
            (torch.zeros(1, 80, 3000),),
            models / f"{name}.onnx",
            input_names=["features"],
            output_names=["hidden"],
            opset_version=opset,
            dynamo=opset > 20,
        )


def distilgpt2(models: Path, data: Path) -> None:
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", attn_implementation="eager")
    kinds = [f"{layer}.{kind}" for layer in range(6) for kind in ("key", "value")]
    past, present = [f"past.{kind}" for kind in kinds], [f"present.{kind}" for kind in kinds]
    axes = {
        **{name: {0: "batch", 1: "sequence"} for name in ("input_ids", "position_ids", "logits")},
        **{name: {0: "batch", 2: "past"} for name in past},
        **{name: {0: "batch", 2: "past + sequence"} for name in present},
        "attention_mask": {0: "batch", 1: "past + sequence"},
    }
    ids, mask = torch.ones(1, 3, dtype=torch.int64), torch.ones(1, 7, dtype=torch.int64)
    torch.onnx.export(
        Decoder(model).eval(),
        (ids, mask, torch.arange(4, 7)[None], [torch.zeros(1, 12, 4, 64) for _ in past]),
        models / "distilgpt2.onnx",
        input_names=["input_ids", "attention_mask", "position_ids", *past],
        output_names=["logits", *present],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )


def piper(models: Path, data: Path) -> None:
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", VOICE), models / "piper.onnx")
    voice = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")).read_bytes())
    ids = [number for sound in "^hello world$" for number in (*voice["phoneme_id_map"][sound], 0)]
    scales = np.array([0.667, 1, 0.8], np.float32)
    np.savez(data / "piper", input=np.array([ids]), input_lengths=np.array([len(ids)]), scales=scales)


def main(folder: Path) -> None:
    models, data = folder / "models", folder / "data"
    models.mkdir(parents=True, exist_ok=True)
    data.mkdir(exist_ok=True)
    for export in (minilm, resnet50, whisper, piper, distilgpt2):
        export(models, data)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
