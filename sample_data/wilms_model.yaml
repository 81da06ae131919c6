# Relapse of Wilms tumour within 2 years: the logistic model behind wilms.csv's predictions.
intercept: -2.98638553
terms:
  histology == "unfavourable": 1.9403176
  stage == "II": 0.32449741
  stage == "III": 1.00196753
  stage == "IV": 1.36530502
  age_months: 0.00401458746
