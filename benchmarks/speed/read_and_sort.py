"""The least that any assessment must do: read two typed columns and order them. It prints seconds.

read_and_sort.py DATA.csv
"""

import sys
import time

import duckdb
import numpy as np

duckdb.execute("SET enable_progress_bar = false")
start = time.perf_counter()
types = "{outcome: 'TINYINT', prediction: 'DOUBLE'}"
columns = duckdb.execute(
    f"FROM read_csv('{sys.argv[1]}', auto_detect = false, header = true, columns = {types})"
).fetchnumpy()
np.argsort(columns["prediction"])
print(time.perf_counter() - start)
