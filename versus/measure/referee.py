"""Which ONNX Runtime gives the third opinion on outputs."""

import importlib.util
import sys
from collections.abc import Iterable

from versus.store.sample import REFEREE
from versus.targets.target import Origin, Product, Target


def referee_for(targets: Iterable[Target]) -> Target:
    """The one installed beside versus, or else a target's, or else the newest."""
    wheels = [each.source for each in targets if each.product is Product.ORT and each.origin is Origin.WHEEL]
    source = next(iter(wheels), Product.ORT.package)
    referee = Target(id=REFEREE, asked=REFEREE, origin=Origin.WHEEL, source=source, product=Product.ORT)
    return (
        referee.but(origin=Origin.PYTHON, source=sys.executable) if importlib.util.find_spec("onnxruntime") else referee
    )
