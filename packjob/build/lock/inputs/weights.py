"""Leave out the copies of a model's weights that its library would not load."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatch

# In the order in which libraries prefer them. Other files, such as a head in a .pt, always stay.
_SAFETENSORS = ("*.safetensors", "*.safetensors.index*.json")
_PYTORCH = (
    *("*pytorch_model*.bin", "*pytorch_model*.bin.index*.json", "adapter_model.bin"),
    *("consolidated*.pth", "consolidated*.pt"),
)
_OTHER_FORMATS = (
    ("*.h5", "*.h5.index.json", "*.keras"),
    ("*.msgpack", "*.msgpack.index.json"),
    ("*.onnx", "*.onnx_data*", "*.onnx.data"),
    ("*.gguf",),
    ("*.nemo",),
    ("openvino_*.bin", "openvino_*.xml"),
    ("*.ot", "*.tflite", "*.mlmodel", "model.ckpt.*"),
)
_EXPORT_FOLDERS = ("coreml", "onnx", "openvino", "original")
_VARIANTS = ("fp16", "bf16", "ema", "non_ema")


def wanted(names: Sequence[str]) -> list[str]:
    """Return the files to fetch, of those within a repository or one of its folders."""
    usual = [name for name in names if name.partition("/")[0] not in _EXPORT_FOLDERS]
    if not (own := [name for name in usual if _matches(name, *_SAFETENSORS, *_PYTORCH)]):
        present = [kind for kind in _OTHER_FORMATS if any(_matches(n, *kind) for n in names)]
        return [name for name in names if not any(_matches(name, *kind) for kind in present[1:])]

    if "model_index.json" in names:  # a pipeline loads its parts from their own folders
        usual = [n for n in usual if "/" in n or not _matches(n, *_SAFETENSORS, "*.ckpt")]
    plain = {_folder(name) for name in own if not _is_variant(name)}
    safe = {_folder(n) for n in own if _matches(n, *_SAFETENSORS) and not _is_variant(n)}
    converted = {_folder(name) for name in own if _matches(name, "model*.safetensors")}

    def is_copy(name: str) -> bool:
        folder = _folder(name)
        return (
            any(_matches(name, *kind) for kind in _OTHER_FORMATS)
            or (folder in safe and _matches(name, *_PYTORCH))
            or (folder in converted and _matches(name, "consolidated*.safetensors*"))
            or (folder in plain and _matches(name, *_SAFETENSORS, *_PYTORCH) and _is_variant(name))
        )

    return [name for name in usual if not is_copy(name)]


def _matches(name: str, *patterns: str) -> bool:
    return any(fnmatch(posixpath.basename(name), pattern) for pattern in patterns)


def _folder(name: str) -> str:
    return posixpath.dirname(name)


def _is_variant(name: str) -> bool:
    return _matches(name, *(f"*.{variant}[.-]*" for variant in _VARIANTS))
