"""How an hf:// input is read, and which of a model's files it stands for."""

import pytest

from packjob.build.lock.inputs import weights
from packjob.errors import InputError
from packjob.spec import paths
from packjob.spec.planning import conflicts


@pytest.mark.parametrize(
    ("written", "normal", "place"),
    [
        ("hf://org/name", "hf://org/name", "org/name"),
        ("hf://models/org/name@main/", "hf://org/name", "org/name"),
        ("hf://gpt2", "hf://gpt2", "gpt2"),
        ("hf://org/a.b-1@v1.0/onnx//", "hf://org/a.b-1@v1.0/onnx", "org/a.b-1/onnx"),
        ("hf://org/name@refs/pr/3/a b.bin", "hf://org/name@refs/pr/3/a b.bin", "org/name/a b.bin"),
        ("hf://datasets/org/name/train", "hf://datasets/org/name/train", "org/name/train"),
    ],
)
def test_an_input_has_one_spelling_and_lies_under_its_name(written, normal, place):
    assert (paths.input_path(written), paths.place(normal)) == (normal, place)


@pytest.mark.parametrize(
    "written",
    [
        *(
            "hf://",
            "hf://org/name@",
            "hf://../name",
            "hf://org/name/../../x",
            "hf://org/name/*.bin",
        ),
        *("hf://spaces/org/name", "hf:org/name", "HF://org/name", "hf://me:token@org/name"),
        "https://huggingface.co/org/name",
    ],
)
def test_a_misspelt_input_is_shown_the_right_form(written):
    with pytest.raises(ValueError, match="hf://ORG/NAME"):
        paths.input_path(written)


def test_only_paths_of_one_revision_may_overlap():
    conflicts.check_inputs(["hf://a/b", "hf://a/b/onnx", "hf://a/c"], "inputs")
    for other in ("hf://a/b@v2", "hf://datasets/a/b", "a"):
        with pytest.raises(InputError, match="would both be at a"):
            conflicts.check_inputs(["hf://a/b", other], "inputs")


@pytest.mark.parametrize(
    ("kept", "left_out"),
    [
        (
            "config.json model.safetensors",
            "pytorch_model.bin tf_model.h5 flax_model.msgpack rust_model.ot 64.tflite "
            "onnx/config.json onnx/model.onnx coreml/a.mlpackage/weights/weight.bin",
        ),
        ("pytorch_model-1-of-2.bin pytorch_model.bin.index.json", "tf_model.h5"),
        (
            "model-1-of-2.safetensors model.safetensors.index.json tokenizer.model",
            "pytorch_model.bin.index.json consolidated.safetensors original/consolidated.00.pth",
        ),
        ("model.safetensors 2_Dense/pytorch_model.bin head.pt", "pytorch_model.bin"),
        (
            "model_index.json unet/diffusion_pytorch_model.safetensors vae/model.fp16.safetensors",
            "whole.ckpt whole.safetensors unet/diffusion_pytorch_model.bin "
            "unet/diffusion_pytorch_model.fp16.safetensors",
        ),
        ("tf_model.h5", "flax_model.msgpack"),
        ("config.json onnx/model.onnx onnx/model.onnx_data", ""),
        ("best.pt last.ckpt", ""),
    ],
)
def test_one_copy_of_the_weights_is_fetched(kept, left_out):
    assert weights.wanted([*kept.split(), *left_out.split()]) == kept.split()
