# Rewrites small_centres.csv.
#   Rscript small_centres.R [SEED]
set.seed(as.integer(c(commandArgs(trailingOnly = TRUE), 1)[1]))
save <- function(d, name) write.csv(transform(d, prediction = signif(prediction, 6)), name, row.names = FALSE, quote = FALSE, na = "")

# These draws only bring the generator to the state that the committed file came from.
d <- data.frame(marker = rnorm(700), age = rnorm(700))
risk <- function(d) plogis(-1.5 + 1.1 * d$marker + 0.5 * d$age)
d$outcome <- rbinom(700, 1, risk(d))
d$marker[runif(700) < plogis(0.5 * d$age)] <- NA
long <- mice::complete(mice::mice(d, m = 10, method = "norm", printFlag = FALSE), "long", include = TRUE)

# Many small centres with a rare outcome. The true mean intercept is 0, with an SD of 0.4 between centres.
centre <- rep(1:60, each = 60)
lp <- rnorm(3600, -4, 1.1)
save(data.frame(centre, outcome = rbinom(3600, 1, plogis(lp + rnorm(60, 0, 0.4)[centre])), prediction = plogis(lp)), "small_centres.csv")
