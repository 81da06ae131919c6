data: counts.csv
outcome: died
total: patients
population_prevalence: 0.05
complete_follow_up: true
method: intercept
training_prevalence: 0.25
