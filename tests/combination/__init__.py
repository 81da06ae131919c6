"""The combination test: covering arrays of features, on simulated data with known true values.

To add a feature, add its levels to `factors.py`, its settings to `settings.py` and, if it changes
the input, its transformation to `dataset.py`. Assert its effect in `checks/effects.py`.

`pytest tests/combination --basetemp DIRECTORY` keeps each case's result.json in
`DIRECTORY/results`, named by its levels, so that two versions of calcheck can be compared.
"""
