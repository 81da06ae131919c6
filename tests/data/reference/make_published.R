# Model files with R's own predictions. Run from the repository's root. R 4.2, survival 3.5-3.
library(survival)
digits <- function(x) sprintf("%.17g", x)

# The model behind the `prediction` column of sample_data/wilms.csv (see make_data.R).
dev <- subset(nwtco, study == 3 & (rel == 1 | edrel >= 2 * 365.25))
dev$outcome <- dev$rel == 1 & dev$edrel <= 2 * 365.25
b <- sprintf("%.9g", coef(glm(outcome ~ factor(histol) + factor(stage) + age, binomial, dev)))
terms <- c('histology == "unfavourable"', sprintf('stage == "%s"', c("II", "III", "IV")), "age_months")
writeLines(c(
  "# Relapse of Wilms tumour within 2 years: the logistic model behind wilms.csv's predictions.",
  paste("intercept:", b[1]), "terms:", paste0("  ", terms, ": ", b[-1])
), "sample_data/wilms_model.yaml")

# A Cox model for death within a year, on data with missing predictors.
patients <- transform(lung, sex = c("M", "F")[sex])[c("age", "sex", "ph.ecog", "meal.cal")]
fit <- coxph(
  Surv(lung$time, lung$status) ~ I(age / 10) + I(sex == "M") + I(ph.ecog >= 2) + log(meal.cal) +
    I((sex == "M") * pmax(age - 70, 0)),
  patients
)
terms <- c("age / 10", 'sex == "M"', "ph.ecog >= 2", "log(meal.cal)", '(sex == "M") * max(age - 70, 0)')
writeLines(c(
  paste("baseline_survival:", digits(summary(survfit(fit), times = 365)$surv)),
  paste("mean_score:", digits(sum(coef(fit) * fit$means))),
  "terms:", paste0("  ", terms, ": ", digits(coef(fit)))
), "tests/data/reference/lung_cox.yaml")
complete <- complete.cases(patients)
patients$survfit[complete] <- digits(1 - summary(survfit(fit, patients[complete, ]), times = 365)$surv)
patients <- cbind(patients, days = lung$time, died = lung$status - 1)
write.csv(patients, "tests/data/reference/lung_cox.csv", row.names = FALSE, quote = FALSE)
