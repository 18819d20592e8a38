"""Change a module right after it is imported."""

import sys

TYPE_CHECKING = False  # importing typing would slow down each start
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any


class Patcher:
    """A finder for sys.meta_path, which leaves the finding to the others."""

    def __init__(self, patches: "Mapping[str, Callable[[Any], None]]") -> None:
        self._waiting = dict(patches)

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        # It is off the list meanwhile, since another finder may ask all finders in its turn.
        patch = self._waiting.pop(name, None)
        if patch is None:
            return None
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._waiting[name] = patch
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, patch)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: "Any", patch: "Callable[[Any], None]") -> None:
        self._loader, self._patch = loader, patch

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        try:  # noqa: SIM105 (importing contextlib would slow down each start)
            self._patch(module)
        except AttributeError:  # this version lacks what the patch changes
            pass
