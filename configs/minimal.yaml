# The columns are named outcome and prediction, so the data is all that calcheck needs.
data: ../sample_data/wilms.csv
