# A Cox model, centred on a mean score.
baseline_survival: 0.9
mean_score: 0.5
terms:
  histology == "unfavourable": 1.6
  (age_months / 100)^2: 0.3
  24 <= column("age_months") < 60: -0.2
