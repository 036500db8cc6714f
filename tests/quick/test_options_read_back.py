"""Every option, alone and in seeded mixtures: what is written back gives the same terms, and join and reuse see it."""

import random
import shlex
from pathlib import Path
from unittest import mock

import pytest

from tests.support.command_line import in_process
from tests.support.option_samples import SAMPLES, good_samples, needed_by, planned_run, targets_for, write_files
from versus.base import toml_text
from versus.base.errors import InputError
from versus.config.option_row import Affects
from versus.config.options import OPTIONS, select_options
from versus.config.read.options import read_value
from versus.config.read.raw_value import ValueOrigin
from versus.config.read.review_document import tomllib
from versus.config.rules import RuleChanges
from versus.config.spec import Variation
from versus.explain.analysis import analyse
from versus.export.held_back import as_reviewed
from versus.export.writing import export
from versus.jobs.reuse import take_over
from versus.report.commands import repeat_command
from versus.store.folder import RunFolder
from versus.store.join import joined

EVERY_SAMPLE = [(key, value) for key, values in SAMPLES.items() for value in values]
OF_A_CASE = [(key, value) for key, value in EVERY_SAMPLE if OPTIONS[key].affects is not Affects.COMMAND]


@pytest.fixture(autouse=True)
def _files():
    write_files()


def run_with(key, value):
    return planned_run(*targets_for(key), **needed_by(key) | {key: value})


def last_case(run):
    return [explained.case for explained in analyse(run, good_samples(run)).gating()][-1]


def what_decides(run):
    """All that decides the last case of the run, taken from its records and not from the table of options."""
    case = last_case(run).planned
    model, sides = run.model(case.model), {}
    for number, build in enumerate(case.builds):
        terms, cache = as_reviewed(run.terms_for(model.name, build.target)), build.calibration(model)
        variation = run.spec.variations.get(build.target, Variation())
        own = {
            "file": build.file(model).digest,
            "settings": build.settings.model_dump(exclude_defaults=True),
            "plugins": list(dict.fromkeys(model.plugins[index].digest for index in build.plugins)),
            "calibration": cache and cache.digest,
            "may drop the workspace": terms.may_drop_workspace and "workspace" not in variation.replaced,
            "sampling": terms.sampling.but(inputs=[], score=None),
        }
        sides |= {f"{name} of side {number}": value for name, value in own.items()}
    rules = terms.rules
    return {
        **sides,
        "rules": rules.but(margins={}, gates=sorted(rules.gates)),
        "margins": rules.own_margins(),
        "shapes": {
            name: (sizes.shapes, sizes.run_shape) for name, sizes in model.sizes_at(build.settings.batch).items()
        },
        "inputs": [(file.name, file.digest) for file in model.input_files],
        "score": run.score_identity(model.name),
        "not carried": model.not_carried,
        "runtime": run.spec.placement.but(hosts=[], gpu=None, shard=None, scheduler={"name": "threads"}),
    }


def repeated(run):
    """The run that its repeat command plans, with that command read by the real command line."""
    words = shlex.split(repeat_command(run, last_case(run)))
    with mock.patch("versus.config.read.command.read_spec", side_effect=InputError("read")) as read_spec:
        assert in_process(*words[1:]) == 2
    arguments, options = read_spec.call_args.args
    return planned_run(*arguments, **vars(options))


def assert_repeats(run):
    again = repeated(run)
    assert what_decides(again) == what_decides(run)
    assert again.spec.placement.but(shard=None) == run.spec.placement.but(shard=None)
    assert again.spec.terms_for(again.models[0].name).convert == run.spec.terms_for(run.models[0].name).convert


def assert_exports(run):
    RunFolder.create("run", run).add_all([(sample, "") for sample in good_samples(run)])
    # Made-up samples have no outputs, so every case is passed off as one that may ship.
    with mock.patch("versus.export.choice.passing", lambda group: [explained.case for explained in group]):
        assert export("run", run.targets[-1].id, "up").shipped
    assert what_decides(planned_run("up/review.toml")) == what_decides(run)


def test_every_option_has_a_sample():
    assert set(SAMPLES) == set(OPTIONS)
    assert all(SAMPLES.values())


@pytest.mark.parametrize("key", OPTIONS)
def test_a_row_reads_what_it_writes(key):
    option = OPTIONS[key]
    for typed in SAMPLES[key]:
        values = read_value(key, typed)
        assert read_value(key, option.flag_texts(values[option.name])) == values
        document = tomllib.loads(f"key = {toml_text.value(option.as_key(values[option.name]))}")
        assert read_value(key, document["key"], ValueOrigin("review.toml")) == values


@pytest.mark.parametrize(("key", "value"), OF_A_CASE, ids=str)
def test_the_repeat_command_and_the_export_give_the_same_terms(key, value):
    run = run_with(key, value)
    assert_repeats(run)
    assert_exports(run)


def mixture(chance):
    options = {"model": ["net.onnx"], "infer": True}
    for key, value in chance.sample(OF_A_CASE, 6):
        options |= needed_by(key) | {key: value}
    return options


def review_of(options):
    keys = {OPTIONS[key].review_key: value for key, value in options.items() if key not in ("model", "vs")}
    keys["model"] = [{"path": "net.onnx"}]
    Path("review.toml").write_text("".join(f"{key} = {toml_text.value(value)}\n" for key, value in keys.items()))
    return "review.toml"


@pytest.mark.parametrize("seed", range(12))
def test_so_do_those_of_a_review_file_with_flags_on_top(seed):
    chance = random.Random(seed)
    while True:
        review, flags = review_of(mixture(chance)), mixture(chance)
        del flags["model"]
        try:
            run = planned_run("10.14", "10.16", review, **flags)
        except InputError:
            continue
        if not any(case.unsupported for case in run.slots[0].pairings):
            break
    assert_repeats(run)
    assert_exports(run)


@pytest.mark.parametrize("key", [key for key in dict(OF_A_CASE) if len(SAMPLES[key]) > 1 and key != "vs"])
def test_a_flag_that_overrode_the_review_file_is_repeated_even_if_it_gave_the_default(key):
    review = review_of(needed_by(key) | {key: SAMPLES[key][0]})
    assert_repeats(planned_run(*targets_for(key), review, **{key: SAMPLES[key][1]}))


def test_rules_that_were_changed_after_the_run_are_repeated():
    run = planned_run("10.14", "10.16", review_of({"strict": True, "rounds": 3, "margin": "5%"}))
    changes = RuleChanges(strict=False, round_limit=20, all_rounds=False, margins={"build_seconds": 0.25})
    assert_repeats(run.but(spec=run.spec.rejudged(changes)))


def test_the_shapes_of_flags_are_repeated_for_a_model_with_several_profiles():
    Path("review.toml").write_text('[[model]]\npath = "net.onnx"\nprofiles = { one = {}, two = {} }')
    run = planned_run("10.14", "10.16", "review.toml", dim=["batch=1:3:5"])
    assert repeated(run).models[0].profiles == run.models[0].profiles


def test_a_variation_of_tf32_keeps_the_other_builder_flags():
    assert_repeats(planned_run("10.16", model=["net.onnx"], builder_flag=["+REFIT"], vs=["no-tf32"]))


def with_and_without(key):
    return run_with(key, SAMPLES[key][0]), planned_run(*targets_for(key), **needed_by(key))


def keys_that_affect(affects):
    return [option.key for option in select_options(affects, without=["model"])]


def on_two_hosts(runs):
    return [
        RunFolder(Path(host), run.but(slots=[run.slots[0].but(host=host)]), [])
        for host, run in zip("ab", runs, strict=True)
    ]


@pytest.mark.parametrize("key", keys_that_affect(Affects.ENGINE | Affects.SAMPLES | Affects.VERDICT))
def test_runs_that_were_built_sampled_or_judged_differently_are_not_joined(key):
    with pytest.raises(InputError, match="differ in"):
        joined(on_two_hosts(with_and_without(key)))


@pytest.mark.parametrize("key", keys_that_affect(Affects.LIMITS | Affects.ROUNDS))
def test_runs_with_other_limits_or_rounds_are_joined(key):
    assert len(joined(on_two_hosts(with_and_without(key))).slots) == 2


@pytest.mark.parametrize("key", [*keys_that_affect(Affects.SAMPLES), "memory_limit"])
def test_a_case_that_was_sampled_differently_is_not_reused(key):
    def is_reused(earlier, run):
        earlier, run = (each.but(spec=each.spec.rejudged(three_rounds)) for each in (earlier, run))
        earlier = earlier.but(slots=[recorded(earlier.slots[0])])
        folder = mock.Mock(run=earlier, samples=good_samples(earlier))
        return bool(take_over(folder, run, recorded(run.slots[0])).samples)

    def recorded(slot):
        return slot.but(environments={name: probed.but(variables={}) for name, probed in slot.environments.items()})

    three_rounds = RuleChanges(round_limit=3, all_rounds=True)
    with_it, without_it = with_and_without(key)
    assert is_reused(with_it, with_it)
    assert not is_reused(with_it, without_it)


def test_a_command_picks_rows_by_key_by_group_and_by_what_they_affect():
    picked = select_options("inputs", "Output", Affects.ROUNDS, without=["junit"])
    assert [option.key for option in picked] == ["rounds", "max_rounds", "inputs", "keep_engines"]
    with pytest.raises(KeyError, match="input"):
        select_options("input")
