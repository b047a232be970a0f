# Writes cox_reference.json: simulated survival times, and what survival and mgcv make of them.
suppressMessages({library(survival); library(mgcv); library(jsonlite)})
set.seed(1)
n <- 300
d <- data.frame(x = round(runif(n), 3), z = round(rnorm(n), 2), g = sample(c("a", "b", "c"), n, TRUE),
                centre = sample(1:3, n, TRUE), site = sample(1:12, n, TRUE), w = sample(1:3, n, TRUE))
eta <- sin(6 * d$x) + 0.5 * d$z + 0.6 * (d$g == "b") + rnorm(12, sd = 0.5)[d$site]
life <- ceiling(30 * (rexp(n) / exp(eta))^(1 / (0.6 + 0.4 * d$centre)))  # in whole days, so with ties
end <- ceiling(runif(n, 0, 90))
d$time <- pmin(life, end)
d$event <- as.numeric(life <= end)
new <- d[1:6, ]
times <- c(3, 20, 45)

linear <- coxph(Surv(time, event) ~ x + z * g + strata(centre), d, weights = w, ties = "breslow", robust = FALSE)
curves <- summary(survfit(linear, new, conf.type = "log-log", ctype = 1, stype = 2), times = times, extend = TRUE)
plain <- coxph(Surv(time, event) ~ x + z + g + strata(centre), d, ties = "breslow")
share <- ecdf(d$time[d$event == 1])
smooth <- function(formula) {
  fit <- gam(formula, cox.ph(), transform(d, site = factor(site)), weights = event, method = "REML")
  at <- transform(new[rep(1:6, each = 3), ], time = times, site = factor(site, 1:12))
  curve <- predict(fit, at, type = "response", se.fit = TRUE)
  list(edf = sum(fit$edf), survival = as.vector(curve$fit), se = as.vector(curve$se.fit))
}

results <- list(
  data = as.list(d), times = times,
  linear = list(coefficients = unname(coef(linear)), se = sqrt(unname(diag(vcov(linear)))), loglik = linear$loglik,
                survival = curves$surv, survival_se = curves$std.err, lower = curves$lower, upper = curves$upper,
                martingale = unname(resid(linear))),
  plain = list(deviance = unname(resid(plain, "deviance")), schoenfeld = unname(resid(plain, "schoenfeld")),
               medians = as.vector(quantile(survfit(plain, new, ctype = 1, stype = 2), 0.5, conf.int = FALSE)),
               zph = unname(cox.zph(plain, transform = function(t) share(t), global = FALSE)$table)),
  smooth = smooth(time ~ s(x) + s(z) + g),
  frailty = smooth(time ~ s(x, bs = "cr") + z + s(site, bs = "re"))
)
write_json(results, "cox_reference.json", digits = I(8), auto_unbox = TRUE)
