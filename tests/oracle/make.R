#!/usr/bin/env Rscript
# Writes values.json, the independent values that the tests compare with. Run it from the project's root.
# Needs survival, rpart, pec, glmnet 5, MASS, earth, randomForestSRC and jsonlite.
suppressMessages({
  library(survival)
  library(pec)
})
veteran <- read.csv("tests/data/veteran.csv", stringsAsFactors = TRUE)
pbc <- read.csv("examples/pbc/pbc.csv", stringsAsFactors = TRUE)
values <- list(made_with = paste(R.version.string, "and survival", packageVersion("survival")))

curve <- survfit(Surv(time, status) ~ 1, veteran, conf.type = "log-log")
at <- curve$n.event > 0
values$life_table <- list(time = curve$time[at], survival = curve$surv[at], hazard = curve$cumhaz[at])
at_100 <- summary(curve, times = 100)
values$risk_at_100 <- 1 - c(at_100$surv, at_100$upper, at_100$lower)

cuts <- c(20, 30, 40, 50, 60, 70, 80)
log_rank <- function(cut) survdiff(Surv(time, status) ~ I(karno <= cut), veteran)$chisq
values$log_rank <- list(karno = cuts, chi_squared = sapply(cuts, log_rank))

# A whole Poisson tree, with Nelson-Aalen exposures. Each row's leaf is given by its size and its events.
baseline <- survfit(Surv(time, status) ~ 1, pbc)
pbc$exposure <- baseline$cumhaz[match(pbc$time, baseline$time)]
tree <- rpart::rpart(cbind(exposure, status) ~ age + albumin + bili + edema, pbc, method = "poisson",
  parms = list(shrink = 0), control = rpart::rpart.control(cp = -1, minbucket = 20, minsplit = 40, xval = 0))
values$poisson_tree <- list(
  leaves = unname(lapply(split(pbc, tree$where), function(leaf) c(nrow(leaf), sum(leaf$status), sum(leaf$time)))),
  root_gain = tree$splits[1, "improve"]
)

# Made-up predictions with ties in them, so that the metrics are checked apart from any model.
risk <- (100 - veteran$karno) / 50 + (veteran$age > 62) / 4
harrell <- concordance(Surv(time, status) ~ risk, veteran, reverse = TRUE)
uno <- concordance(Surv(time, status) ~ risk, veteran, reverse = TRUE, timewt = "n/G2", ymax = 300)
values$harrell <- c(harrell$concordance, sqrt(harrell$var))
values$uno <- c(uno$concordance, sqrt(uno$var))
times <- c(0, 25, 50, 100, 200, 300)
survival <- exp(-outer(exp(risk), times / 300))
error <- suppressMessages(pec(list(model = survival), Surv(time, status) ~ 1, veteran, times = times, exact = FALSE))
values$brier <- list(time = times, model = error$AppErr$model, reference = error$AppErr$Reference)
slope <- coxph(Surv(time, status) ~ risk, veteran)
values$slope <- c(coef(slope), sqrt(vcov(slope)), cox.zph(slope)$table[1, c("chisq", "p")])

cox <- coxph(Surv(time, status) ~ ., veteran, control = coxph.control(eps = 1e-12, toler.chol = 1e-14))
values$cox <- list(coefficients = as.list(coef(cox)), errors = as.list(sqrt(diag(vcov(cox)))),
  log_likelihood = cox$loglik[2], schoenfeld = as.list(cox.zph(cox)$table[, "chisq"]))
complete <- na.omit(pbc[setdiff(names(pbc), "exposure")])
stepwise <- function(data) {
  fit <- do.call(coxph, list(Surv(time, status) ~ ., data))
  as.list(coef(MASS::stepAIC(fit, direction = "both", trace = 0)))
}
values$stepwise <- list(veteran = stepwise(veteran), pbc_complete = stepwise(complete))
x <- model.matrix(~., complete[-(1:2)])[, -1]
lambdas <- c(0.2, 0.08, 0.02)
lasso <- glmnet::glmnet(x, Surv(complete$time, complete$status), family = "cox", lambda = lambdas,
  cox.ties = "efron", control = list(thresh = 1e-15, maxit = 1e8))
values$lasso <- lapply(seq_along(lambdas), function(k) list(lambda = lambdas[k], coefficients = as.list(lasso$beta[, k])))

# The score test of one indicator at the fit of the other fields.
others <- coxph(Surv(time, status) ~ age + celltype + diagtime + prior + trt, veteran)
score_test <- function(cut) {
  coxph(Surv(time, status) ~ age + celltype + diagtime + prior + trt + I(karno <= cut), veteran,
    init = c(coef(others), 0), iter.max = 0)$score
}
values$threshold <- list(karno = cuts, score = sapply(cuts, score_test))
smooth <- loess(log(bili) ~ age, pbc, span = 0.75, degree = 2, surface = "direct")
values$loess <- list(age = c(30, 45, 60, 75), fitted = unname(predict(smooth, data.frame(age = c(30, 45, 60, 75)))))
response <- with(pbc, pmax(0, age - 50) * pmax(0, 3.5 - albumin) / 10 + log(bili) + edema + sin(seq_along(age)) / 5)
mars <- earth::earth(pbc[c("age", "albumin", "bili", "edema")], response, degree = 3, nk = 35)
values$mars <- list(r_squared = mars$rsq)

# Each tree's splits by depth, from the root.
forest <- randomForestSRC::rfsrc(Surv(time, status) ~ ., veteran, ntree = 30, nodesize = 5, seed = -1)
depth <- randomForestSRC::max.subtree(forest, conservative = TRUE)
shape <- function(tree) c(1, na.omit(depth$nodes.at.depth[, tree]))
values$minimal_depth <- list(shapes = lapply(1:30, shape), threshold = depth$threshold)

jsonlite::write_json(values, "tests/oracle/values.json", auto_unbox = TRUE, digits = 12, pretty = TRUE)
