data: imputed.csv
imputation: copy
outcome: class
event: a
one_vs_rest: true
count: patients
weight: w
sampling_weights: true
