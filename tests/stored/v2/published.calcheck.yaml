data: ../../../sample_data/wilms.csv
model: logistic.model.yaml
