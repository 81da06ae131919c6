"""Write the simulated sample files: `python sample_data/simulate.py`."""

import csv
from collections import Counter
from datetime import date, datetime, timedelta
from math import exp
from pathlib import Path
from random import Random

DIRECTORY = Path(__file__).parent
Row = dict[str, object]


def _read_csv(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((DIRECTORY / name).read_text(encoding="utf-8").splitlines()))


def _write_csv(name: str, rows: list[Row]) -> None:
    with (DIRECTORY / name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def simulate_imputed_wilms(rng: Random) -> list[Row]:
    """Return wilms.csv in six centres, with 10% of histology deleted and imputed five times.

    Centre F has twice its proportion of the relapses. Each imputation draws the probability of
    unfavourable histology from `rng`, by outcome and stage, from its posterior under Jeffreys'
    prior.
    """
    children = _read_csv("wilms.csv")
    for child in children:
        del child["prediction"]
        centre_weights = [5, 4, 4, 3, 3, 6 if child["outcome"] == "1" else 3]
        child["centre"] = rng.choices("ABCDEF", centre_weights)[0]
        if rng.random() < 0.1:
            child["histology"] = ""
    counts = Counter((child["outcome"], child["stage"], child["histology"]) for child in children)
    rows: list[Row] = []
    for imputation in range(1, 6):
        probabilities = {
            cell: rng.betavariate(
                counts[*cell, "unfavourable"] + 0.5, counts[*cell, "favourable"] + 0.5
            )
            for cell in sorted({key[:2] for key in counts})
        }
        for patient_id, child in enumerate(children, 1):
            is_unfavourable = rng.random() < probabilities[child["outcome"], child["stage"]]
            histology = child["histology"] or ("unfavourable" if is_unfavourable else "favourable")
            rows.append({".imp": imputation, ".id": patient_id, **child, "histology": histology})
    return rows


def simulate_hospital(rng: Random) -> list[Row]:
    """Return a year of admissions to four wards from `rng`: flchain.csv's risks, three faults."""
    risks = [round(float(person["prediction"]), 3) for person in _read_csv("flchain.csv")]
    rows: list[Row] = []
    for day in (date(2025, 1, 1) + timedelta(days) for days in range(365)):
        for ward in "ABCD" * 6:
            risk = rng.choice(risks)
            odds = risk / (1 - risk) * (3 if ward == "C" and day >= date(2025, 6, 1) else 1)
            event = int(rng.random() < odds / (1 + odds))
            row: Row = {"admitted": day, "ward": ward, "risk": risk, "outcome": event}
            if date(2025, 3, 10) <= day < date(2025, 4, 1):
                row["risk"] = ""
            if ward == "D" and day >= date(2025, 12, 10):
                row["risk"] = 0.05
            if day > date(2025, 12, 1):
                row["outcome"] = ""
            rows.append(row)
    return rows


def _expit(log_odds: float) -> float:
    return 1 / (1 + exp(-log_odds))


def _round_risk(log_odds: float) -> float:
    return max(round(_expit(log_odds), 4), 0.0001)


def _simulate_stay(rng: Random, baseline: float, admitted: datetime) -> tuple[list[Row], str]:
    """Return the hourly scores of a stay from `admitted`, and its onset ("" without sepsis).

    Severity is `baseline` plus an autoregressive process, and sets the hourly hazard. Each model
    observes it with error. Scoring continues for six hours after the onset.
    """
    rows: list[Row] = []
    onset, remaining_hours = "", rng.randint(18, 72)
    deviation, old_error, new_error = rng.gauss(0, 0.5), rng.gauss(0, 0.8), rng.gauss(0, 0.3)
    while remaining_hours:
        scored_at, severity = admitted + timedelta(hours=len(rows)), baseline + deviation
        rows.append(
            {
                "scored_at": f"{scored_at:%Y-%m-%d %H:%M}",
                "risk": _round_risk(-3.3 + severity + old_error + rng.gauss(0, 0.2)),
                "risk_new": _round_risk(-3.9 + 1.1 * (severity + new_error)),
            }
        )
        remaining_hours -= 1
        if not onset and rng.random() < _expit(-6.9 + 1.4 * severity):
            onset = f"{scored_at + timedelta(minutes=rng.randint(1, 59)):%Y-%m-%d %H:%M}"
            remaining_hours = 6
        deviation = 0.98 * deviation + rng.gauss(0, 0.3)
    return rows, onset


def simulate_sepsis(rng: Random) -> tuple[list[Row], list[Row]]:
    """Return the hourly scores of 380 patients' stays in 2025 from `rng`, and the sepsis onsets."""
    scores: list[Row] = []
    events: list[Row] = []
    stay_id = 1000
    for patient_id in range(1, 381):
        baseline = rng.gauss(0, 0.6)
        for week in sorted(rng.sample(range(51), rng.choices([1, 2, 3], [16, 3, 1])[0])):
            stay_id += 1
            admitted = datetime(2025, 1, 1) + timedelta(weeks=week, hours=rng.randrange(72))
            ward = rng.choice(["medical", "surgical"])
            rows, onset = _simulate_stay(rng, baseline, admitted)
            stay: Row = {"patient_id": patient_id, "stay_id": stay_id, "ward": ward}
            scores += [stay | row for row in rows]
            if onset:
                events.append({"stay_id": stay_id, "onset": onset})
    return scores, events


if __name__ == "__main__":
    _write_csv("wilms_imputed.csv", simulate_imputed_wilms(Random(1)))
    _write_csv("hospital.csv", simulate_hospital(Random(1)))
    sepsis_scores, sepsis_events = simulate_sepsis(Random(1))
    _write_csv("sepsis_scores.csv", sepsis_scores)
    _write_csv("sepsis_events.csv", sepsis_events)
