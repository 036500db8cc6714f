"""Watches ONNX Runtime's Python API for sessions that ask for its TensorRT provider, which builds in C++."""

import itertools
import os
from typing import Any, Callable, Dict, Optional, Sequence

from . import spool
from .patching import around

_PROVIDER, _RTX_PROVIDER = "TensorrtExecutionProvider", "NvTensorRTRTXExecutionProvider"
_MAKES_A_SESSION = "_create_inference_session"
"""The method through which both the constructor and `set_providers` go."""
_numbers = itertools.count(1)


def watch(onnxruntime: Any) -> None:
    """Starts to record the sessions of this module."""
    session_class = onnxruntime.InferenceSession
    if not hasattr(session_class, _MAKES_A_SESSION):
        raise NotImplementedError(f"the sessions of ONNX Runtime {onnxruntime.__version__} cannot be watched")
    spool.watch_files()
    around(
        session_class,
        _MAKES_A_SESSION,
        lambda session, arguments: _before_session(session, arguments, onnxruntime.__version__),
        ("providers", "provider_options"),
    )


def _options_by_provider(providers: Any, provider_options: Any) -> Dict[str, Dict[str, str]]:
    """The options of each provider as texts. They stand beside its name, or in a list of their own."""
    by_provider: Dict[str, Dict[str, str]] = {}
    for provider, options in itertools.zip_longest(providers or [], provider_options or []):
        if isinstance(provider, tuple):
            provider, options = provider
        by_provider.setdefault(provider, {str(key): str(value) for key, value in (options or {}).items()})
    return by_provider


def _before_session(session: Any, arguments: Sequence[Any], version: str) -> Optional[Callable[[Any], None]]:
    # Anything else is refused by ONNX Runtime, and to look into a generator would use it up.
    if not isinstance(arguments[0], Sequence):
        return None
    by_provider = _options_by_provider(*arguments[:2])
    if _RTX_PROVIDER in by_provider:
        spool.write("rtx_session", origin=spool.caller())
    if _PROVIDER not in by_provider:
        return None
    if session._model_path:
        path = os.path.abspath(session._model_path)
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as file:
            model = spool.content(file.read(), keeps_a_copy=True)
        model["paths"].insert(0, path)
    else:
        model = spool.content(session._model_bytes, keeps_a_copy=True)
    build = f"session {next(_numbers)}"
    spool.write(
        "session",
        build=build,
        origin=spool.caller(),
        version=version,
        model=model,
        options=by_provider[_PROVIDER],
        folder=os.getcwd(),
        libraries=spool.loaded_libraries(),
        variables=spool.variables_that_matter(os.environ),
    )

    def after(_: Any) -> None:
        spool.write("built", build=build, is_ok=_PROVIDER in (getattr(session, "_providers", None) or ()))

    return after
