# Concordance and Cox slope with heavy ties, sampling weights and repeated rows.
#   Rscript survival.R
library(survival)
set.seed(3)
n <- 240
horizon <- 8
id <- sample(150, n, replace = TRUE)
x <- rnorm(150)[id] + rnorm(n, sd = 0.3)
event_time <- ceiling(rexp(150)[id] / (0.1 * exp(0.8 * x)))
censoring <- ceiling(rexp(n, 0.1))
risk <- function(x) pmin(pmax(round(1 - exp(-0.8 * exp(x)), 2), 0.01), 0.99)
d <- data.frame(id, weight = round(runif(n, 0.5, 4), 1), follow_up = pmin(event_time, censoring),
                status = as.integer(event_time <= censoring),
                prediction = risk(x), other = risk(x + rnorm(n)))
write.csv(d, "survival.csv", row.names = FALSE, quote = FALSE)

y <- Surv(pmin(d$follow_up, horizon), d$status == 1 & d$follow_up <= horizon)
measures <- function(w, cluster, robust) {
  c_index <- function(timewt) {
    fits <- lapply(d[c("prediction", "other")], function(p)
      concordance(y ~ p, weights = w, reverse = TRUE, timewt = timewt, influence = 1))
    se <- function(dfbeta) sqrt(sum(rowsum(dfbeta, cluster)^2))
    list(estimate = fits[[1]]$concordance, se = se(fits[[1]]$dfbeta),
         difference = fits[[1]]$concordance - fits[[2]]$concordance,
         difference_se = se(fits[[1]]$dfbeta - fits[[2]]$dfbeta))
  }
  cox <- coxph(y ~ log(-log(1 - d$prediction)), weights = w, cluster = cluster, eps = 1e-11)
  list(harrell_c = c_index("n"), uno_c = c_index("n/G2"),
       cox_slope = list(estimate = unname(coef(cox)),
                        se = sqrt(if (robust) cox$var[1] else cox$naive.var[1])))
}
jsonlite::write_json(path = "survival.json", auto_unbox = TRUE, digits = NA, pretty = TRUE, list(
  plain = measures(rep(1, n), 1:n, FALSE), weight = measures(d$weight, 1:n, TRUE),
  id = measures(rep(1, n), id, TRUE), weight_id = measures(d$weight, id, TRUE)))
