import csv

import pytest

from bonsma_hpc.report.study_figures import by_generation
from bonsma_hpc.report.study_results import ArmResults, holm, seeds_needed
from bonsma_hpc.report.study_tables import study_tables
from bonsma_hpc.report.typeset import keep_table
from bonsma_hpc.runs.outcome import GenerationRecord, Outcome, Totals
from bonsma_hpc.runs.status import FrontMember
from bonsma_hpc.settings.loading import resolve


def finalist(validation, test, parameters=100):
    return FrontMember(
        id="n", parameters=parameters, macs=1, validation_accuracy=validation, test_accuracy=test
    )


def arm(name, accuracies, **choices):
    outcomes = {
        seed: Outcome(front=[finalist(0.5, accuracy)], tallies=[Totals(hypervolume=1)])
        for seed, accuracy in enumerate(accuracies)
    }
    return ArmResults(name, resolve(choices), outcomes, list(outcomes))


def rows(arms, name):
    (table,) = (table for table in study_tables(arms) if table.name == name)
    return [dict(zip(table.headings, row, strict=True)) for row in table.rows]


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_the_test_split_never_chooses_the_best_network():
    fronts = {1: [finalist(0.7, 0.99), finalist(0.8, 0.6, 200)], 2: [finalist(0.75, 0.9, 400)]}
    outcomes = {seed: Outcome(front=front) for seed, front in fronts.items()}
    arms = [ArmResults("A", resolve({}), outcomes, [1, 2])]
    assert rows(arms, "table-3")[0]["Test accuracy (%)"] == 60
    spread = rows(arms, "table-4")[0]
    assert spread["Mean test accuracy (%)"] == 75 and spread["Mean parameters"] == 300
    assert spread["SD test accuracy (%)"] == pytest.approx(21.213, abs=0.001)


def test_a_win_in_every_seed_has_the_exact_p_value_and_needs_enough_seeds():
    def accuracy_tests(seeds):
        ours = [0.8 + 0.01 * seed for seed in range(seeds)]
        arms = [arm("A", ours), arm("B", [0.7] * seeds), arm("C", [0.95] * seeds), arm("D", ours)]
        return rows(arms, "table-5")[:3]

    assert seeds_needed(3) == 7
    worse, better, same = accuracy_tests(7)
    assert worse["p"] == pytest.approx(2 / 2**7) and worse["Holm's p"] == pytest.approx(6 / 2**7)
    assert (worse["Conclusion"], better["Conclusion"]) == ("A is better", "C is better")
    assert same["Conclusion"] == "no significant difference"
    assert accuracy_tests(6)[0]["Conclusion"] == "too few seeds; needs 7"


def test_seeds_that_tie_add_no_significance():
    arms = [arm("A", [0.5] * 25 + [0.6, 0.61, 0.62, 0.63, 0.64]), arm("B", [0.5] * 30)]
    assert rows(arms, "table-5")[0]["p"] == pytest.approx(2 / 2**5)


def test_only_searches_are_compared_by_hypervolume():
    arms = [arm("A", [0.5]), arm("B", [0.5]), arm("CNN", [0.5], network="cnn")]
    assert [row["Arm"] for row in rows(arms, "table-5") if row["Measure"] == "hypervolume"] == ["B"]


def test_without_final_trainings_the_arms_are_compared_on_validation():
    arms = [arm("A", [None]), arm("B", [None])]
    assert [row["Mean validation accuracy (%)"] for row in rows(arms, "table-4")] == [50, 50]


def test_a_search_that_ends_early_keeps_its_last_value():
    def outcome(*volumes):
        known = {"generation": 0, "hausdorff_distance": None, "population": []}
        return Outcome(milestones=[GenerationRecord(hypervolume=v, **known) for v in volumes])

    results = ArmResults("A", resolve({}), {1: outcome(1, 3), 2: outcome(1, 1, 2)}, [1, 2])
    assert by_generation(results, lambda milestone: milestone.hypervolume) == [1, 2, 2.5]


def test_an_arm_s_name_stays_text(tmp_path):
    keep_table(tmp_path, study_tables([arm(r"=a|b_50% \x", [0.5])])[0])
    assert r"| =a\|b\_50% \\x |" in (tmp_path / "table-3.md").read_text()
    assert r"=a\textbar{}b\_50\% \textbackslash{}x &" in (tmp_path / "table-3.tex").read_text()
    assert list(csv.reader((tmp_path / "table-3.csv").open()))[1][0] == r"'=a|b_50% \x"
