"""A run's numbers as CSV, for plots of the user's own."""

from bonsma_hpc.report.downloads import Rows
from bonsma_hpc.report.reported_run import Pick, ReportedRun


def run_tables(run: ReportedRun) -> dict[str, Rows]:
    return {
        "evaluations.csv": run.trial_rows(),
        "front.csv": _with_intervals(run.front),
        "other-models.csv": _with_intervals(run.other_models),
        "test-scores.csv": _test_scores(run),
        "test-confusion.csv": _test_confusion(run),
        "generations.csv": _generations(run),
    }


def _with_intervals(picks: list[Pick]) -> Rows:
    for pick in picks:
        bounds = (*pick.validation_interval, *(pick.test_interval or (None, None)))
        names = ("validation_low", "validation_high", "test_low", "test_high")
        cost = pick.cost
        measured = {"bytes": cost.flash, "ram": cost.arena, "latency": cost.seconds_per_frame}
        member = pick.member.model_dump()
        last = {"dominated_by": member.pop("dominated_by")}
        yield member | dict(zip(names, bounds, strict=True)) | measured | last


def _test_scores(run: ReportedRun) -> Rows:
    for pick, found in run.assessed:
        for condition, value, score in (
            *(("snr_db", score.snr, score) for score in found.by_snr),
            *(("phase_degrees", score.offset, score) for score in found.by_phase),
            *(("cycles_per_sample", score.offset, score) for score in found.by_frequency),
            *(("shift_samples", score.offset, score) for score in found.by_time_shift),
        ):
            yield {
                "id": pick.member.id,
                "condition": condition,
                "value": value,
                "correct": score.correct,
                "frames": score.frames,
                "test_accuracy": score.accuracy,
                "model": pick.member.model,
            }


def _test_confusion(run: ReportedRun) -> Rows:
    for pick, found in run.assessed:
        for true, row in zip(run.data.classes, found.confusion, strict=True):
            for predicted, frames in zip(run.data.classes, row, strict=True):
                if frames:
                    yield {
                        "id": pick.member.id,
                        "true": true,
                        "predicted": predicted,
                        "frames": frames,
                        "model": pick.member.model,
                    }


def _generations(run: ReportedRun) -> Rows:
    for stored in run.generations:
        best = max(member.validation_accuracy for member in stored.population)
        names = "generation", "hausdorff_distance", "hypervolume", "trainings", "work"
        yield {name: getattr(stored, name) for name in names} | {"best_validation_accuracy": best}
