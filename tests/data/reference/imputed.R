# Rubin's rules for the simulated imputed.csv, by mice 3.15.
#   Rscript imputed.R > imputed.expected.json
data <- read.csv("imputed.csv", check.names = FALSE)
data$part <- data$.imp
data$lp <- qlogis(data$prediction)

in_one_copy <- function(d) {
  last <- function(fit) unname(tail(coef(summary(fit)), 1)[1:2])
  roc <- pROC::roc(d$outcome, d$prediction, direction = "<", quiet = TRUE)
  auc <- as.numeric(roc$auc)
  squared <- (d$outcome - d$prediction)^2
  on_logit <- function(value, se) c(qlogis(value), se / (value * (1 - value)))
  rbind(intercept = last(glm(outcome ~ offset(lp), binomial, d, epsilon = 1e-13)),
        slope = last(glm(outcome ~ lp, binomial, d, epsilon = 1e-13)),
        oe_ratio = c(log(sum(d$outcome) / sum(d$prediction)), sqrt((1 - mean(d$outcome)) / sum(d$outcome))),
        auc = on_logit(auc, sqrt(pROC::var(roc))),
        brier = on_logit(mean(squared), sd(squared) / sqrt(nrow(d))))
}

imputations <- function() {
  copies <- split(data[data$part > 0, ], data$part[data$part > 0])
  each <- simplify2array(lapply(copies, in_one_copy))
  back <- list(intercept = identity, slope = identity, oe_ratio = exp, auc = plogis, brier = plogis)
  list(n = nrow(copies[[1]]), imputations = length(copies), metrics = Map(function(name, undo) {
    pooled <- mice::pool.scalar(each[name, 1, ], each[name, 2, ]^2, n = nrow(copies[[1]]))
    limits <- undo(pooled$qbar + c(0, -1, 1) * qt(0.975, pooled$df) * sqrt(pooled$t))
    list(estimate = limits[1], lower = limits[2], upper = limits[3], missing_information = pooled$fmi)
  }, names(back), back))
}

cat(jsonlite::toJSON(imputations(), auto_unbox = TRUE, digits = NA, pretty = TRUE), "\n")
