"""Applies a review file's `[[accept]]` entries. An accepted regression is still reported, but makes no NO-GO."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from versus.base.outcome import Outcome
from versus.config.acceptance import Acceptance
from versus.config.metrics import STATUS, Metric, Phase
from versus.config.rules import Rules
from versus.judge.case import JudgedCase
from versus.judge.evidence import MeasuredRatio, MeasuredScores
from versus.judge.row import Covered, Row, Standing
from versus.store.run import Run


@dataclass(frozen=True, kw_only=True)
class EntryUse:
    """How one `[[accept]]` entry of the review file was used in a run."""

    entry: Acceptance
    rows: list[tuple[JudgedCase, Row]]
    """One row for each case that the entry covers, or would cover if it had not expired or been exceeded."""
    fits_no_case: bool
    """Whether the run has no case with the entry's model, target and profile."""
    is_unneeded: bool
    """Whether everything that the entry names passes without it."""


def with_accepted(rows: list[Row], entries: Sequence[Acceptance], rules: Rules, today: date) -> list[Row]:
    """Returns the rows, with each row that does not pass marked with the `[[accept]]` entry that covers it.

    `entries` holds only the entries for the rows' model and candidate.
    """
    if not entries:
        return rows
    direct_cover: dict[Row, Covered | None] = {}
    for row in rows:
        if not row.allows_go(rules) or row.is_wrong_on_both_sides:
            direct_cover[row] = _covered(row, row.metric, entries, today)

    marked_rows = []
    for row in rows:
        covered = None
        # Outputs that are wrong on both sides keep a case out of an export, whether or not they gate.
        if row in direct_cover and (row.gates or row.is_wrong_on_both_sides):
            covered = direct_cover[row] or _indirect_cover(row, direct_cover, entries, today)
        if covered:
            row = replace(row, covered=covered, gates=row.gates and covered.standing is not Standing.HOLDS)
        marked_rows.append(replace(row, ceiling=_ceiling(row, entries, today)))
    return marked_rows


def _indirect_cover(
    row: Row, direct_cover: dict[Row, Covered | None], entries: Sequence[Acceptance], today: date
) -> Covered | None:
    """Finds an entry for a row that has none of its own: that of the metric it follows, or of a row that causes it."""
    if followed := _followed_metric(row):
        covered = _covered(row, followed, entries, today)
        if covered:
            return covered
    for cause, covered in direct_cover.items():
        if covered and covered.standing in (Standing.HOLDS, Standing.NEAR_CEILING) and _follows_from(row, cause):
            return covered
    return None


def _followed_metric(row: Row) -> Metric | None:
    """The other metric whose entries also cover the row. An entry for a part of a total does not cover the total."""
    followed = row.metric.follows
    if followed and followed.name not in row.metric.parts:
        return followed
    return None


def _ceiling(row: Row, entries: Sequence[Acceptance], today: date) -> float | None:
    """The highest `up_to` among the entries that would cover the row if it regressed, and have not expired."""
    metrics = [metric for metric in (row.metric, _followed_metric(row)) if metric]
    ceilings = []
    for entry in entries:
        is_in_force = any(_is_about(entry, row, metric) for metric in metrics) and not entry.has_expired(today)
        if is_in_force and entry.up_to:
            ceilings.append(entry.up_to)
    return max(ceilings, default=None)


def _is_about(entry: Acceptance, row: Row, metric: Metric) -> bool:
    """Whether an `[[accept]]` entry names this metric, and applies to the row's optimization profile."""
    return entry.metric == metric.name and entry.profile in (None, row.workload.profile)


def _covered(row: Row, metric: Metric, entries: Sequence[Acceptance], today: date) -> Covered | None:
    """Finds the most lenient `[[accept]]` entry for a metric, and says whether that entry holds for the row."""
    matches = []
    for entry in entries:
        if not _is_about(entry, row, metric):
            continue
        standing = _standing(row, entry, today)
        if standing:
            matches.append(Covered(entry, standing))
    return min(matches, key=lambda covered: list(Standing).index(covered.standing), default=None)


def _standing(row: Row, entry: Acceptance, today: date) -> Standing | None:
    """Says whether an `[[accept]]` entry holds for the row. Returns None while the row has too little data to tell."""
    bounds = _bounds_of_times_worse(row)
    if (row.outcome is Outcome.UNDECIDED and row.progress.can_grow and not bounds) or row.lack:
        return None
    if entry.has_expired(today):
        return Standing.EXPIRED
    is_reliable = len(bounds) == 2 and not _has_a_misleading_interval(row)
    if entry.up_to is None or (is_reliable and bounds[1] <= entry.up_to):
        return Standing.HOLDS
    if not row.outcome.is_bad:
        return None
    # A build that timed out has no upper bound. Its true time is unknown, so `up_to` never accepts it.
    if len(bounds) < 2 or bounds[0] > entry.up_to:
        return Standing.OVER_CEILING
    return Standing.NEAR_CEILING


def _bounds_of_times_worse(row: Row) -> list[float]:
    """The known confidence bounds on the factor by which the candidate is worse, the lower first."""
    if isinstance(row.evidence, MeasuredScores):
        return row.evidence.times_worse.bounds
    return sorted(row.metric.times_worse(end) for end in (row.figures.low, row.figures.high) if end is not None)


def _has_a_misleading_interval(row: Row) -> bool:
    """Whether the row's interval leaves out rounds that timed out, or may measure other work on the GPU."""
    return isinstance(row.evidence, MeasuredRatio) and (row.evidence.rounds_timed_out > 0 or row.evidence.is_spoilt)


def _follows_from(row: Row, cause: Row) -> bool:
    """Whether the `cause` row explains this row's result.

    A failed build or run explains the values that are missing after it. A time that grew explains the growth of a total
    that includes it.
    """
    if cause.metric is STATUS and row.metric is not STATUS:
        is_after_it = cause.phase is Phase.BUILD or row.phase is Phase.RUN
        return (
            row.lack is not None
            and is_after_it
            and cause.workload.name in ("", row.workload.profile, row.workload.name)
        )
    if cause.metric.name not in row.metric.parts or not row.figures.baseline_median:
        return False
    rest = _growth(row) - _growth(cause)
    return rest <= max(row.metric.floor, (row.margin or 0) * row.figures.baseline_median)


def _growth(row: Row) -> float:
    """The candidate's median minus the baseline's, in the metric's unit."""
    return (row.figures.candidate_median or 0) - (row.figures.baseline_median or 0)


def uses_of_entries(run: Run, cases: Sequence[JudgedCase]) -> list[EntryUse]:
    """Works out what each `[[accept]]` entry of the run covers, and whether the entry is still needed."""
    uses = []
    for entry in run.spec.accepted:
        named_cases = [case for case in cases if _names_case(entry, case, run)]
        covered = []
        for case in named_cases:
            rows = _rows_of(entry, case)
            if rows:
                covered.append((case, rows[0]))
        is_unneeded = bool(named_cases) and not covered and all(_passes(entry, case) for case in named_cases)
        uses.append(EntryUse(entry=entry, rows=covered, fits_no_case=not named_cases, is_unneeded=is_unneeded))
    return uses


def _names_case(entry: Acceptance, case: JudgedCase, run: Run) -> bool:
    """Whether an `[[accept]]` entry applies to the model and candidate of a case that counts for the verdict."""
    if case.planned.is_alternative:
        return False
    has_profile = entry.profile in (None, *run.model(case.planned.model).profiles)
    return has_profile and entry.is_about(case.planned.model, run.as_found(case.candidate_id))


def _rows_of(entry: Acceptance, case: JudgedCase) -> list[Row]:
    """The rows of a case that an entry covers.

    Rows for which the entry no longer holds come first, then rows of the metric that it names.
    """
    rows = [row for row in case.rows if row.covered and row.covered.entry == entry]
    return sorted(rows, key=lambda row: (row.is_accepted, row.metric.name != entry.metric, row.rank))


def _passes(entry: Acceptance, case: JudgedCase) -> bool:
    """Whether the case was tested on the metric that an entry names, and passes there without the entry."""
    rows = [row for row in case.rows if _is_about(entry, row, row.metric)]
    was_tested = bool(rows) or (entry.metric == STATUS.name and bool(case.samples.candidate))
    return was_tested and all(row.outcome.is_good and not row.is_wrong_on_both_sides for row in rows)
