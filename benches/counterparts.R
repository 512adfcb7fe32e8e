#!/usr/bin/env Rscript
# Times one of R's counterparts on a cohort, reading the file included, and prints one line of JSON.
# usage: counterparts.R {rpart,coxph,glmnet,stepAIC,scan,earth} COHORT.csv [FIELD...]
args <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(survival))
set.seed(1)
start <- proc.time()[["elapsed"]]
data <- data.table::fread(args[2], data.table = FALSE)
fields <- names(data)[-(1:2)]
result <- list()

poisson_tree <- function(tree) {
  bag <- data[sample(nrow(data), replace = TRUE), c("time", "status", "hrrecov", sample(setdiff(fields, "hrrecov"), 5))]
  baseline <- survfit(Surv(time, status) ~ 1, bag, se.fit = FALSE)
  bag$time <- pmax(baseline$cumhaz[match(bag$time, baseline$time)], 1e-9)
  control <- rpart::rpart.control(cp = 0, minbucket = 20, minsplit = 40, xval = 0, maxcompete = 0, maxsurrogate = 0)
  nrow(rpart::rpart(cbind(time, status) ~ ., bag, method = "poisson", control = control)$frame)
}

invisible(switch(args[1],
  rpart = parallel::mclapply(1:200, poisson_tree, mc.cores = 2),
  coxph = cox.zph(coxph(Surv(time, status) ~ ., data)),
  glmnet = glmnet::cv.glmnet(as.matrix(data[fields]), Surv(data$time, data$status), family = "cox", cox.ties = "efron"),
  stepAIC = MASS::stepAIC(coxph(Surv(time, status) ~ ., data), direction = "both", trace = 0),
  scan = {
    others <- as.matrix(data[setdiff(fields, "hrrecov")])
    fit <- coxph(Surv(time, status) ~ others, data)
    cuts <- unique(quantile(data$hrrecov, seq(0.05, 0.95, length.out = 121), type = 1))
    sapply(cuts, function(cut) coxph(Surv(time, status) ~ others + I(hrrecov <= cut), data, init = c(coef(fit), 0), iter.max = 0)$score)
  },
  earth = {
    # The forest's predictions are given, and so are the fields, which `distill` has to work out for itself.
    response <- log(data.table::fread("risks.csv")$relative_risk)
    tested <- seq_len(nrow(data)) %% 3 == 0
    fit <- earth::earth(data[!tested, args[-(1:2)]], response[!tested], degree = 3, nk = 35, thresh = 1e-4)
    error <- response[tested] - predict(fit, data[tested, args[-(1:2)]])
    result$r_squared <- 1 - sum(error^2) / sum((response[tested] - mean(response[tested]))^2)
  }
))
result$seconds <- proc.time()[["elapsed"]] - start
cat(jsonlite::toJSON(result, auto_unbox = TRUE), "\n")
