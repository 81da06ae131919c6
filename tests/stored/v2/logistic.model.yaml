# A logistic model with every key that it can have.
intercept: -3
terms:
  histology == "unfavourable": 1.9
  stage == "III" or stage == "IV": 1.1
  log(age_months + 1): 0.1
  (histology != "favourable") * max(age_months - 60, 0) / 12: 0.02
levels:
  stage: [I, II, III, IV]
ranges:
  age_months: [0, 240]
