# Written by calcheck 0.1.0: logistic.model.yaml after the logistic update
# new risk = 1 / (1 + exp(-z)), where z = -0.53171212 + 0.7126792 * logit(p); p is the old risk (0 to 1); logit(p) = ln(p / (1 - p)),
# fitted on 1,834 rows with 251 events.
# The original's SHA-256 is 4139ffb7a7f5d1512fc3e665b2d60a787431d2bb4f74753350d8b71e7012efd5.
intercept: -2.669749714323032
terms:
  histology == "unfavourable": 1.354090477252359
  stage == "III" or stage == "IV": 0.7839471184092606
  log(age_months + 1): 0.07126791985538732
  (histology != "favourable") * max(age_months - 60, 0) / 12: 0.014253583971077463
levels:
  stage:
  - I
  - II
  - III
  - IV
ranges:
  age_months:
  - 0.0
  - 240.0
