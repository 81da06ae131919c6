"""Every row that was read is used, dropped or excluded, in the numbers that were simulated."""


def check_row_counts(execution):
    rows = execution.dataset.rows
    scored = rows[~rows.is_unscored]
    # An outcome that no prediction matches has no count and no date, so it is one dropped row.
    is_unmatched = rows.is_unscored
    if execution.case.outcome == "early_warning":  # Only an event has a row in the second file.
        is_unmatched = is_unmatched & (rows.status == 1) & ~rows.is_pending
    extra_count = execution.dataset.extra_rows["count"].sum()
    read_count = scored["count"].sum() + is_unmatched.sum() + extra_count
    used_count = execution.used_rows["count"].sum()
    excluded_count = scored["count"][scored.is_pending].sum() + extra_count
    expected = {
        "rows_read": read_count,
        "rows_used": used_count,
        "rows_excluded": excluded_count,
        "rows_dropped": read_count - used_count - excluded_count,
    }
    assert {key: execution.result["input"].get(key, 0) for key in expected} == expected


def check_group_sizes(execution):
    rows = execution.used_rows
    for model_name, assessment in execution.assessments.items():
        for labels, cell in execution.list_cells(model_name):
            members = rows[execution.match_rows(labels)]
            assert cell["n"] == members["count"].sum(), labels
        patient_count = rows.patient.nunique() if "id" in execution.settings else assessment["n"]
        assert assessment["patients"] == patient_count
