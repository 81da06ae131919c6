# Reference values for calcheck. docs/methods.md defines the measures.
#   Rscript reference.R DATA.csv [prediction_column] > expected.json

args <- commandArgs(trailingOnly = TRUE)
if (!length(args) %in% 1:2) stop("usage: Rscript reference.R DATA.csv [prediction_column]")
data <- read.csv(args[1], check.names = FALSE)
y <- data[["outcome"]]
p <- data[[if (length(args) == 2) args[2] else "prediction"]]
stopifnot(
  "outcome must be 0/1, with both present" = setequal(y, 0:1),
  "predictions must be numbers in [0, 1]" = is.numeric(p) && all(p >= 0 & p <= 1)
)

clip <- function(x) pmin(pmax(x, 0), 1)

# An exact 0 or 1 stands for "below the file's resolution": half the nearest other value, 0.005 at most.
margin <- function(distance) min(0.005, distance[distance > 0] / 2)
logit <- function(x) ifelse(x == 0, qlogis(margin(p)), ifelse(x == 1, -qlogis(margin(1 - p)), qlogis(x)))
quantile7 <- function(x, probs) quantile(x, probs, type = 7, names = FALSE)

n <- length(y)
rate <- mean(y)
lp <- logit(p)
z95 <- qnorm(0.975)
grid <- quantile7(p, 0:20 / 20)
smoothable <- length(unique(p)) >= 10

# Logistic models ----

deviance_at <- function(eta) -2 * sum(plogis(ifelse(y == 1, eta, -eta), log.p = TRUE))

best_intercept <- function(offset) {
  score <- function(a) sum(y - plogis(a + offset))
  uniroot(score, c(-1, 1), extendInt = "downX", tol = 1e-14)$root
}

# glm, then one Newton step. NULL unless that step is negligible: under
# separation glm reports convergence although no finite estimate exists.
logistic <- function(x, offset = numeric(n), start = NULL) {
  coef <- unname(suppressWarnings(glm.fit(
    x, y, start = start, offset = offset, family = binomial(), intercept = FALSE,
    control = list(epsilon = 1e-13, maxit = 100)
  ))$coefficients)
  mu <- plogis(drop(x %*% coef) + offset)
  vcov <- tryCatch(solve(crossprod(x, x * mu * (1 - mu))), error = function(e) NULL)
  if (anyNA(coef) || is.null(vcov)) return(NULL)
  step <- drop(vcov %*% crossprod(x, y - mu))
  if (max(abs(x %*% step)) > 1e-6) return(NULL)
  list(coef = coef + step, se = sqrt(diag(vcov)))
}

profile_interval <- function(estimate, se, profile) {
  cutoff <- profile(estimate) + qchisq(0.95, 1)
  limit <- function(side) {
    excess <- function(d) profile(estimate + side * d) - cutoff
    estimate + side * uniroot(excess, c(0, 3 * se), extendInt = "upX", tol = 1e-13)$root
  }
  list(estimate = estimate, lower = limit(-1), upper = limit(1), se = se)
}

# glm's own starting values can diverge when the offset is extreme.
offset_fit <- logistic(matrix(1, n), offset = lp, start = best_intercept(lp))
intercept <- profile_interval(offset_fit$coef, offset_fit$se, function(a) deviance_at(a + lp))

joint_fit <- logistic(unname(cbind(1, lp)))
joint <- c(NA, NA)
slope <- list(estimate = NA, lower = NA, upper = NA, se = NA)
lr_test <- NULL
if (!is.null(joint_fit)) {
  joint <- joint_fit$coef
  slope <- profile_interval(joint[2], joint_fit$se[2],
                            function(b) deviance_at(best_intercept(b * lp) + b * lp))
  lr <- deviance_at(lp) - deviance_at(joint[1] + joint[2] * lp)
  lr_test <- list(statistic = lr, df = 2, p = pchisq(lr, 2, lower.tail = FALSE))
}

# Flexible curves ----

errors <- function(curve) {
  e <- abs(curve - p)
  list(ici = mean(e), e50 = quantile7(e, 0.5), e90 = quantile7(e, 0.9), emax = max(e))
}

# statistics = "none" leaves the fit unchanged. A warning means a singular local fit.
loess_fit <- if (smoothable) tryCatch(loess(y ~ p, statistics = "none"), warning = function(w) NULL)
has_loess <- !is.null(loess_fit)
loess_errors <- list(ici = NA, e50 = NA, e90 = NA, emax = NA)
if (has_loess) loess_errors <- errors(clip(fitted(loess_fit)))

knots <- quantile7(lp, c(0.05, 0.275, 0.5, 0.725, 0.95))
basis <- function(x) unname(cbind(1, Hmisc::rcspline.eval(x, knots = knots, inclx = TRUE)))
spline_fit <- if (smoothable && !anyDuplicated(knots)) logistic(basis(lp))
spline_at <- function(x) plogis(drop(basis(logit(x)) %*% spline_fit$coef))
spline <- if (!is.null(spline_fit)) {
  c(list(knots = knots), errors(spline_at(p)), list(curve = list(x = grid, y = spline_at(grid))))
}

lowess <- if (length(unique(p)) > 1) tryCatch({
  v <- suppressWarnings(rms::val.prob(p, y, pl = FALSE))
  list(eavg = v[["Eavg"]], e90 = v[["E90"]], emax = v[["Emax"]])
}, error = function(e) NULL)

# Other measures ----

roc <- pROC::roc(y, p, levels = 0:1, direction = "<")
auc <- as.numeric(roc$auc)
auc_se <- sqrt(suppressWarnings(pROC::var(roc, method = "delong")))
auc_ci <- plogis(qlogis(auc) + c(-1, 1) * z95 * auc_se / (auc * (1 - auc)))

oe <- sum(y) / sum(p)
oe_ci <- oe * exp(c(-1, 1) * z95 * sqrt((1 - rate) / sum(y)))

brier <- mean((y - p)^2)
brier_null <- rate * (1 - rate)

net_benefit <- function(threshold) {
  tp <- sum(p >= threshold & y == 1)
  fp <- sum(p >= threshold & y == 0)
  odds <- threshold / (1 - threshold)
  list(threshold = threshold, model = (tp - fp * odds) / n, treat_all = rate - (1 - rate) * odds,
       tp = tp, fp = fp, sensitivity = tp / sum(y), specificity = 1 - fp / sum(1 - y))
}

spiegelhalter <- sum((y - p) * (1 - 2 * p)) / sqrt(sum((1 - 2 * p)^2 * p * (1 - p)))

hosmer_lemeshow <- function() {
  breaks <- quantile7(p, 0:10 / 10)
  if (anyDuplicated(breaks)) return(NULL)
  group <- cut(p, breaks, labels = FALSE, include.lowest = TRUE)
  g <- as.data.frame(rowsum(cbind(size = 1, observed = y, expected = p), group))
  statistic <- with(g, sum((observed - expected)^2 / (expected * (1 - expected / size))))
  if (nrow(g) < 10 || !is.finite(statistic)) return(NULL)
  list(statistic = statistic, p_df8 = pchisq(statistic, 8, lower.tail = FALSE),
       p_df10 = pchisq(statistic, 10, lower.tail = FALSE))
}

# Output ----

point <- function(x) list(estimate = x)
result <- list(
  n = n, events = sum(y), mean_prediction = mean(p), event_rate = rate,
  metrics = c(list(
    auc = list(estimate = auc, lower = auc_ci[1], upper = auc_ci[2], se = auc_se),
    intercept = intercept,
    slope = slope,
    joint_intercept = point(joint[1]),
    oe_ratio = list(estimate = oe, lower = oe_ci[1], upper = oe_ci[2]),
    brier = point(brier),
    brier_null = point(brier_null),
    brier_scaled = point(1 - brier / brier_null),
    log_loss = point(deviance_at(lp) / (2 * n))
  ), lapply(loess_errors, point)),
  unclipped_ici = if (has_loess) errors(fitted(loess_fit))$ici,
  loess_curve = if (has_loess) list(x = grid, y = predict(loess_fit, data.frame(p = grid))),
  loess_vertices = if (has_loess) with(loess_fit$kd, sort(xi[a != 0])),
  loess_bounds = if (has_loess) loess_fit$kd$vert,
  spline = spline,
  lowess = lowess,
  net_benefit = lapply(c(0.05, 0.1, 0.2, 0.5), net_benefit),
  weak_calibration_lr_test = lr_test,
  spiegelhalter = list(z = spiegelhalter, p = 2 * pnorm(-abs(spiegelhalter))),
  hosmer_lemeshow = hosmer_lemeshow(),
  recalibration = list(intercept_only = list(a = intercept$estimate),
                       logistic = list(a = joint[1], b = joint[2]))
)

# jsonlite stops at 15 digits, and a double can need 17.
full_precision <- function(x) {
  text <- vapply(as.numeric(x), function(v) {
    if (!is.finite(v)) return("null")
    sprintf(if (as.numeric(sprintf("%.15g", v)) == v) "%.15g" else "%.17g", v)
  }, "")
  structure(if (length(x) == 1) text else sprintf("[%s]", toString(text)), class = "json")
}
result <- rapply(result, full_precision, c("numeric", "integer", "logical"), how = "replace")
writeLines(jsonlite::toJSON(result, json_verbatim = TRUE, null = "null", pretty = TRUE))
