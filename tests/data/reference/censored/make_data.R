# Rewrites the CSV files of this folder from R's survival package.
library(survival)
save <- function(d, name) write.csv(transform(d, prediction = signif(prediction, 7)), name, row.names = FALSE, quote = FALSE)

# The Rotterdam model of McLernon et al. (2023), applied to the GBSG trial.
terms <- function(d, size) data.frame(size = size, nodes = pmin(d$nodes, 19), grade3 = d$grade == 3,
                                      curved = c(Hmisc::rcspline.eval(pmin(d$nodes, 19), knots = c(0, 1, 9))))
years <- with(rotterdam, ifelse(recur == 1, rtime, dtime)) / 365.25
old <- cbind(terms(rotterdam, rotterdam$size), time = pmin(years, 5),
             status = pmax(rotterdam$recur, rotterdam$death) * (years <= 5))
model <- coxph(Surv(time, status) ~ size + nodes + curved + grade3, old)
new <- terms(gbsg, cut(gbsg$size, c(0, 20, 50, Inf), levels(rotterdam$size)))
save(data.frame(follow_up = round(gbsg$rfstime / 365.25, 6), status = gbsg$status,
                prediction = 1 - c(summary(survfit(model, new), times = 5)$surv),
                menopause = ifelse(gbsg$meno == 1, "post", "pre"), age = gbsg$age), "../../../../sample_data/breast.csv")

# Progression within 120 months, from a model that wrongly takes death for censoring.
m <- subset(mgus2, !is.na(mspike))
m$follow_up <- ifelse(m$pstat == 1, m$ptime, m$futime)
m$status <- ifelse(m$pstat == 1, 1, 2 * m$death)
old <- m[m$id %% 3 == 0, ]
model <- coxph(Surv(follow_up, status == 1) ~ age + sex + mspike, old)
m <- m[m$id %% 3 != 0, ]
m$prediction <- 1 - c(summary(survfit(model, m), times = 120)$surv)
save(m[c("follow_up", "status", "prediction", "sex", "age")], "mgus.csv")

# A calibrated model whose high-risk patients leave early. Times are whole months, and stop at 60.
set.seed(1)
x <- rnorm(6000)
event <- ceiling(rexp(6000, exp(x - 1.8) / 60))
leaves <- pmin(ceiling(rexp(6000, 0.012 * exp(x / 2))), 60)
save(data.frame(follow_up = pmin(event, leaves), status = as.integer(event <= leaves),
                prediction = pmin(1 - exp(-exp(x - 1.8)), 0.9999)), "dropout.csv")
