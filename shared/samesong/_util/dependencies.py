"""Sets up the libraries that samesong uses, before any is imported. Child processes inherit the variables."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

# ONNX Runtime reads its switch once, as it starts. The other is for Hugging Face's hub and Xet clients.
_NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
_KERNEL_CACHE = "samesong._util.kernel_cache"


def set_up() -> None:
    os.environ.update(_NO_TELEMETRY)
    if "numba" in sys.modules:
        import_module(_KERNEL_CACHE)
    else:
        sys.meta_path.insert(0, _NumbaHook())


class _NumbaHook:
    """Imports `kernel_cache` right after numba, whoever imports that. numba is too slow to import ahead."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "numba" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                import_module(_KERNEL_CACHE)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
