# Bootstrap-corrected slope and AUC of an overfitted logistic model, by rms::validate.
#   Rscript validate.R      (from this folder)

set.seed(7)
x <- matrix(round(rnorm(200 * 12), 3), 200)
y <- rbinom(200, 1, plogis(-0.8 + x[, 1] + 0.6 * x[, 2]))
write.csv(data.frame(y, x), "overfitted.csv", row.names = FALSE, quote = FALSE)
corrected <- rms::validate(rms::lrm(y ~ x, x = TRUE, y = TRUE), B = 5000)[, "index.corrected"]
jsonlite::write_json(
  list(slope = corrected[["Slope"]], auc = (corrected[["Dxy"]] + 1) / 2),
  "overfitted.json", auto_unbox = TRUE, digits = 4
)
