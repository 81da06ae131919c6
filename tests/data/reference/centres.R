# Simulated centres, and reference values for pooling over them.
#   Rscript centres.R      (from this folder)
simulate <- function(name, centre, lp, truth) {
  d <- data.frame(centre, outcome = rbinom(length(lp), 1, plogis(truth)), prediction = signif(plogis(lp), 6))
  write.csv(d, name, row.names = FALSE, quote = FALSE)
  transform(d, lp = qlogis(prediction))
}

small <- transform(read.csv("small_centres.csv"), lp = qlogis(prediction))

# Larger centres that differ in level and in slope, and whose level follows their case mix.
set.seed(2)
centre <- rep(1:12, each = 300)
mix <- rnorm(12, 0, 0.5)[centre]
lp <- rnorm(3600, -1 + mix, 1.2)
large <- simulate("large_centres.csv", centre, lp, mix + rnorm(12, 0.9, 0.3)[centre] * lp)

mixed <- function(formula, d, family = binomial) {
  fit <- lme4::glmer(formula, d, family, nAGQ = 25)
  list(estimate = unname(tail(lme4::fixef(fit), 1)), tau = unname(lme4::getME(fit, "theta")))
}

# Centring on each centre's own weighted mean makes its slope orthogonal to its level.
large$centred <- unsplit(lapply(split(large, large$centre), function(s) {
  s$lp - weighted.mean(s$lp, glm(outcome ~ lp, binomial, s)$weights)
}), large$centre)

library(survival)
jsonlite::write_json(list(
  small_centres = list(
    intercept = mixed(outcome ~ offset(lp) + (1 | centre), small),
    oe_ratio = mixed(outcome ~ offset(log(prediction)) + (1 | centre), small, poisson),
    common_slope = unname(coef(clogit(outcome ~ lp + strata(centre), small)))
  ),
  eventless_centre = mixed(outcome ~ offset(qlogis(prediction)) + (1 | c), read.csv("eventless_centre.csv")),
  large_centres = list(
    intercept = mixed(outcome ~ offset(lp) + (1 | centre), large),
    slope = mixed(outcome ~ 0 + factor(centre) + centred + (0 + centred | centre), large)
  )
), "centres.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
