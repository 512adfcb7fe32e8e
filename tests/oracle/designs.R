#!/usr/bin/env Rscript
# Writes designs.json: a simulated cohort, and R's values for it under competing events, delayed entry, weights and
# clusters. Run it from the project's root. Needs survival, riskRegression, prodlim and jsonlite.
suppressMessages({
  library(survival)
  library(riskRegression)
  library(prodlim)
})
set.seed(1)
rows <- 240
x <- round(rnorm(rows), 1)
z <- rbinom(rows, 1, 0.4)
ends <- cbind(runif(rows, 5, 90), rexp(rows, exp(0.7 * x + 0.4 * z) / 50), rexp(rows, exp(-0.3 * x) / 90))
cohort <- data.frame(time = ceiling(apply(ends, 1, min)), status = max.col(-ends) - 1, x = x, z = z)
cohort$entry <- floor(cohort$time * runif(rows) * rbinom(rows, 1, 0.5))
cohort$weight <- sample(c(0.5, 1, 3), rows, TRUE)
cohort$cluster <- sample(60, rows, TRUE)
cohort$row <- seq_len(rows)
values <- list(made_with = paste(R.version.string, "and survival", packageVersion("survival")), cohort = cohort)

under <- function(design) {
  own <- cohort
  if (!"entry" %in% design) own$entry <- 0
  if (!"weight" %in% design) own$weight <- 1
  if (!"cluster" %in% design) own$cluster <- own$row
  curve <- survfit(Surv(entry, time, factor(status)) ~ 1, own, weights = weight, id = row, cluster = cluster)
  at_30 <- summary(curve, times = 30)
  is_robust <- any(c("weight", "cluster") %in% design)
  event <- Surv(own$entry, own$time, own$status == 1)
  cox <- if (is_robust) coxph(event ~ x + z, own, weights = weight, cluster = cluster) else coxph(event ~ x + z, own)
  pairs <- concordance(event ~ x, own, weights = weight, cluster = cluster, reverse = TRUE)
  list(design = I(design), states = c(at_30$pstate), risk = c(at_30$pstate[2], at_30$std.err[2]),
    cox = unname(c(coef(cox), sqrt(diag(vcov(cox))))), concordance = unname(c(pairs$concordance, sqrt(pairs$var))))
}
values$designs <- lapply(list(character(), "entry", "weight", "cluster", c("entry", "weight", "cluster")), under)

risks <- list(first = plogis(x - 0.5), second = plogis(0.5 * x + z - 1))
score <- Score(risks, Hist(time, status) ~ 1, cohort, times = 30, cause = 1, null.model = FALSE)
values$score <- list(
  auc = with(score$AUC$score, c(AUC[1], se[1])), auc_difference = with(score$AUC$contrasts, c(delta.AUC, se)),
  brier = with(score$Brier$score, c(Brier[1], se[1])), brier_difference = with(score$Brier$contrasts, c(delta.Brier, se))
)
jsonlite::write_json(values, "tests/oracle/designs.json", auto_unbox = TRUE, digits = 12, dataframe = "columns")
