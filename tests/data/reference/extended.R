# Reference values beyond the minimum set, on flchain.
#   Rscript extended.R      (from this folder)

d <- read.csv("../../../sample_data/flchain.csv")
d$lp <- qlogis(d$prediction)
tight <- glm.control(epsilon = 1e-13)

roc <- function(p) pROC::roc(d$outcome, p, levels = 0:1, direction = "<")
paired <- pROC::roc.test(roc(d$prediction), roc(d$prediction_b), method = "delong")

# Weights that have no common unit, and clusters of five rows.
d$w <- sqrt(d$age - 45)
d$id <- (seq_len(nrow(d)) - 1) %/% 5
robust <- function(formula, term) {
  fit <- glm(formula, quasibinomial, d, weights = w, control = tight)
  se <- sqrt(sandwich::vcovCL(fit, cluster = d$id, type = "HC0", cadjust = FALSE)[term, term])
  list(estimate = unname(coef(fit)[term]), se = se)
}

ici <- function(curve) mean(abs(pmin(pmax(curve, 0), 1) - d$prediction))
loess_ici <- function(span) ici(fitted(loess(outcome ~ prediction, d, span = span, statistics = "none")))
spline_ici <- function(k) {
  outer <- c(0.1, 0.05, 0.05, 0.05, 0.025)[k - 2]
  knots <- quantile(d$lp, seq(outer, 1 - outer, length.out = k))
  ici(fitted(glm(d$outcome ~ Hmisc::rcspline.eval(d$lp, knots, inclx = TRUE), binomial, control = tight)))
}

jsonlite::write_json(list(
  auc_difference = c(-diff(unname(paired$estimate)), paired$conf.int),
  weighted_clustered = list(intercept = robust(outcome ~ offset(lp), 1), slope = robust(outcome ~ lp, 2)),
  loess_ici = sapply(c("0.2", "0.5", "1"), function(s) loess_ici(as.numeric(s)), simplify = FALSE),
  spline_ici = sapply(c("3", "4", "7"), function(k) spline_ici(as.integer(k)), simplify = FALSE)
), "extended.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
