# What `make demo` runs.
data: ../sample_data/flchain.csv
outcome_definition: death from any cause
horizon: 3 years
population: residents aged 50 or over
setting: Olmsted County, 1996-2003
validation: external
threshold: [0.1]
risk_range: [0.05, 0.3]
by: [sex]
oe_width: 0.2
slope_width: 0.3
time: sample_year
