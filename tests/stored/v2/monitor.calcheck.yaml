data: ../../../sample_data/flchain.csv
time: sample_year
reference_until: 1997
since: 2000-01-01
outcome_delay: 365
