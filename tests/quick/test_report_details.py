"""The tables and notes of a report: they agree with its figures, and say each thing once."""

import re
from dataclasses import replace

import pytest

import versus
from tests.support.analyses import FAILS, FINE, SLOW, recorded, review
from tests.support.made_up_runs import judged, reported
from tests.support.released import FOLDERS
from versus.config.settings import Settings
from versus.explain.analysis import analyse
from versus.explain.inference import study
from versus.plan.case import PlanNote, Quirk
from versus.report import html, markdown
from versus.report.words.plan import plan_notes
from versus.report.words.targets import names_of
from versus.store.folder import RunFolder


def test_a_ratio_is_that_of_the_two_figures_beside_it():
    analysis = judged([1.82, 6, 1.7], [2.44, 2.5, 1.9], rounds=3)
    row = reported(analysis)["comparisons"][0]
    assert row["candidate_median"] / row["baseline_median"] > 1 > row["ratio"]
    assert row["candidate_typical"] / row["baseline_typical"] == pytest.approx(row["ratio"])
    assert "| 2.65 s → 2.26 s | 0.85× |" in markdown.render(analysis)


def test_what_passes_by_the_floor_has_no_green_bar_across_the_margin():
    analysis = judged([0.01, 0.011, 0.012], [0.02, 0.015, 0.03])
    page = html.render(analysis)
    assert analysis.verdict == "go"
    assert 'class="plot' not in page
    assert "✓ negligible" in page


@pytest.mark.parametrize("name", [name for name in FOLDERS if not name.startswith("shard-")])
def test_real_reports_call_the_sides_by_their_versions_and_say_each_thing_once(name):
    folder = RunFolder.open(FOLDERS[name])
    analysis = analyse(folder.run, folder.samples)
    text, page = markdown.render(analysis), html.render(analysis)
    assert not re.search(r"python:[a-z]|#2", text + page)
    assert "`" not in re.sub(r"<pre.*?</pre>", "", page, flags=re.DOTALL)
    report = versus.load_run(FOLDERS[name]).report()
    assert len(set(report["caveats_codes"])) == len(report["caveats_codes"]) or name != "bisection"
    assert report["findings_codes"].count("remedy-helps") <= len(report["models"])


def test_gpu_memory_that_was_read_beside_other_work_is_nowhere_on_the_page():
    folder = RunFolder.open(FOLDERS["qdq"])
    assert "1010 MiB" not in html.render(analyse(folder.run, folder.samples)).replace("\u00a0", " ")


def test_wrong_outputs_are_not_called_within_the_margin_under_load():
    text = markdown.render(recorded("h100-whisper-8.5-to-8.6"))
    assert re.search(r"outputs \(4 streams\) \|[ |]*✓ as on one stream", text)


def test_the_table_of_the_markdown_has_the_margins():
    assert "| 25% | ✗ regressed |" in markdown.render(review({"8.0": [FINE], "8.5": [SLOW]}))
    several = markdown.render(review({"8.0": [FINE], "8.5": [SLOW], "8.6": [SLOW]}))
    assert "may be worse by 25% in build time, 25% in total time and 50% in size." in several


def test_a_note_that_holds_for_both_targets_is_said_once():
    (note,) = reported(judged(FINE, FINE, precision=["int8"]))["caveats"]
    assert note.startswith("8.0.3.4 and 8.5.3.1 build INT8 with made-up scales")


def test_a_dry_run_does_not_say_that_anything_was_built():
    note = PlanNote(quirk=Quirk.LACKS_SETTING, target="8.0", setting=Settings(level=0))
    assert plan_notes([note], {}, is_dry_run=True) == ["8.0 lacks level 0, and would be built without it."]


def test_what_a_release_lacks_is_said_of_the_release_and_not_of_the_side_that_vs_made():
    run = recorded("h200-flan-t5-overflow").run
    notes = [PlanNote(quirk=Quirk.CONVERTED, target=each.id) for each in run.targets]
    assert plan_notes(notes, names_of(run)) == ["1.6.1.120 has no FP16 flag, and builds an FP16 copy of the file."]


@pytest.mark.parametrize(("precision", "tool"), [("fp16", "autocast"), ("int8", "quantization")])
def test_the_hint_for_a_converted_file_fits_the_target_and_the_precision(precision, tool):
    note = PlanNote(quirk=Quirk.NO_PRECISION_FLAG, target="rtx-1.7", setting=Settings(precision=precision))
    (text,) = plan_notes([note], {})
    assert f"modelopt.onnx.{tool}" in text and '"rtx-1.7" = "converted.onnx"' in text
    assert ("--convert" in text) == (precision == "fp16")


def test_batching_is_told_only_of_engines_whose_batch_is_known():
    case = recorded("h100-t5-upgraded").cases[0].case
    build = case.planned.baseline.but(id="another", settings=case.planned.settings.but(batch=8))
    assert not study([case, replace(case, planned=case.planned.but(baseline=build))], []).batching


def test_a_fault_does_not_list_the_settings_of_a_models_only_case():
    analysis = judged(FINE, FAILS, precision=["fp16"], tactic_sources=["-CUBLAS,-CUBLAS_LT,-CUDNN"])
    assert "**Fault:** net: parse-error" in markdown.render(analysis)
