"""Writes an export's `build.py`, which has a table for each shipped build, and the modules that it imports."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from versus.explain.analysis import Analysis
from versus.export.build_line import USELESS_INT8
from versus.export.choice import LeftOutBuild, Shipped
from versus.export.files import Files
from versus.export.sources import sources_of
from versus.export.variables import BuildVariables
from versus.report.pages import page
from versus.report.recipes import python_text, recipe_of, worker_copies


def python_script(
    analysis: Analysis,
    shipped: Sequence[Shipped],
    left_out: Sequence[LeftOutBuild],
    files: Files,
    variables: BuildVariables,
) -> dict[str, str]:
    """The texts of `build.py` and of `builder/`, by their paths. There are none for a product that makes no engine."""
    offers = shipped[0].offers.candidate
    if not offers.product.makes_engines:
        return {}
    tables = {
        "release": {"name": offers.product.full_name, "version": offers.version, "module": offers.product.module},
        "variables": variables.known | dict.fromkeys(variables.to_unset),
        "cautions": variables.cautions(),
        "left_out": {build.name: build.sentence for build in left_out},
    }
    values = {name: python_text(table, column=len(f"{name} = ")) for name, table in tables.items()}
    models = [(python_text(build.name), python_text(_table(build, files))) for build in shipped]
    text = page("build.py", analysis, Path(__file__).parent / "templates", models=models, **values)
    return {"build.py": text, **worker_copies("builder", ["script_main"])}


def _table(shipped: Shipped, files: Files) -> dict[str, Any]:
    """The table of one build in `build.py`, without the keys that would be empty."""
    build, model = shipped.build, shipped.model
    calibration_path = None
    if calibration := build.calibration(model):
        calibration_path = files.path(calibration)
    cautions = list(shipped.cautions)
    if build.makes_up_ranges(model):
        cautions.append(USELESS_INT8)

    table = {"engine": shipped.engine_path, **recipe_of(build, model, files.path(build.file(model)), calibration_path)}
    optional = {
        "plugins": [files.path(plugin) for plugin in build.plugin_files(model)],
        "remedy": shipped.remedy,
        "cautions": cautions,
        "timing_caches": [asdict(cache) for cache in shipped.distinct_timing_caches],
    }
    table |= {key: value for key, value in optional.items() if value}
    return table | {"checksums": [source._asdict() for source in sources_of(shipped, files)]}
