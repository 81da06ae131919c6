data: scores.csv
outcomes: outcomes.csv
join: [key]
prediction: confidence
predicted_class: called
rule: [test]
threshold: 0.3
