"""Turns the options that a run recorded back into the keys of a review file."""

from versus.config.effects import EXPORTED
from versus.config.spec import Spec, Terms
from versus.config.write import Keys, affecting, as_keys, placement_values, record_values, terms_values
from versus.models.dimensions import formulas_by_name
from versus.models.model import Model


def run_keys(spec: Spec) -> Keys:
    """The keys for the top of a review file, which apply to the whole run."""
    values = affecting(record_values(spec) | placement_values(spec.placement), EXPORTED)
    if spec.placement.forbids_gpu:
        # This names no GPU of the machine that measured, and holds on any other.
        values["gpu"] = "none"
    return as_keys(values)


def terms_keys(terms: Terms, model: Model) -> Keys:
    """The keys of a review file that say how a model is run and judged."""
    # The default gates differ between releases of versus.
    spelt_out = ["gates"]
    if terms.held_back:
        # Without this key, a review in which no model is run would be refused for what it says about inference.
        spelt_out.append("infer")
    values = affecting(terms_values(terms, model, spelt_out), EXPORTED)
    # The export holds the converted files themselves.
    values.pop("convert", None)
    return as_keys(values)


def shape_keys(model: Model, profile: str) -> Keys:
    """The keys of a review file for one optimization profile: shapes of dynamic inputs, and values of shape tensors."""
    fixed = model.file.fixed_inputs
    low, best, high, timed, values = {}, {}, {}, {}, {}
    has_timed_shapes = False
    for name, sizes in model.profiles[profile].items():
        if name in fixed and not sizes.values:
            continue
        low[name], best[name], high[name] = sizes.values or sizes.shapes
        if sizes.values:
            values[name] = best[name]
        else:
            timed[name] = sizes.run_shape
        if sizes.run:
            has_timed_shapes = True

    keys: Keys = {"dims": formulas_by_name(model.profiles[profile], model.file.inputs)}
    if low != best:
        keys["min_shapes"] = low
    keys["opt_shapes"] = best
    if high != best:
        keys["max_shapes"] = high
    if has_timed_shapes:
        keys["shapes"] = timed
    keys["values"] = values
    return {key: shapes for key, shapes in keys.items() if shapes}
