# Penalised logistic splines from mgcv, for the adaptive curve.
#   Rscript adaptive.R      (from this folder)
library(mgcv)
read <- function(path) transform(read.csv(path), x = qlogis(prediction))
sets <- list(flchain = read("../../../sample_data/flchain.csv"), pima = read("pima.csv"), rare = read("rare.csv"))

# The same model as calcheck's: a natural cubic spline with a ridge on its changes of slope.
d <- sets$flchain
knots <- c(min(d$x), -4, -3.2, -2.5, -1.5, -0.5, 0.2, max(d$x))
spline <- smoothCon(s(x, bs = "cr", k = 8), d, knots = list(x = knots))[[1]]
slope_changes <- t(matrix(spline$F, 8))[2:7, ] * diff(knots, lag = 2) / 2
at <- seq(-4.5, 0.5, 0.5)
same_model <- lapply(c(0.05, 0.5), function(sd) {
  X <- spline$X
  fit <- gam(d$outcome ~ X - 1, family = binomial, method = "REML",
             paraPen = list(X = list(crossprod(slope_changes), sp = sd^-2)))
  columns <- PredictMat(spline, data.frame(x = at))
  list(sd = sd, log_odds = drop(columns %*% coef(fit)), evidence = -unname(fit$gcv.ubre),
       se = sqrt(rowSums(columns %*% fit$Vp * columns)))
})

# What a user of mgcv would fit, with its own knots, penalty and choice of smoothing.
usual <- lapply(sets, function(d) {
  fit <- gam(outcome ~ s(x, k = 20), binomial, d, method = "REML")
  x <- quantile(d$x, seq(0.05, 0.95, 0.05), names = FALSE)
  curve <- predict(fit, data.frame(x = x), type = "response", se.fit = TRUE)
  list(predicted = plogis(x), observed = as.vector(curve$fit), se = as.vector(curve$se.fit))
})

jsonlite::write_json(list(mgcv = format(packageVersion("mgcv")), knots = knots, at = at, same_model = same_model,
                          usual = usual), "adaptive.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
