# Writes quantile_reference.json: simulated rows with skewed noise, and the quantiles that qgam fits to them.
suppressMessages({library(qgam); library(jsonlite)})
set.seed(1)
n <- 800
d <- data.frame(x = round(runif(n), 3), z = round(runif(n), 3))
d$y <- round(sin(6 * d$x) + d$z + 0.4 * rgamma(n, 3), 3)
fits <- lapply(c(0.1, 0.5, 0.9), function(q) {
  fit <- qgam(y ~ s(x) + s(z), data = d, qu = q)
  curve <- predict(fit, d[1:40, ], se.fit = TRUE)
  list(q = q, edf = sum(fit$edf), fit = as.vector(curve$fit), se = as.vector(curve$se.fit))
})
write_json(list(data = as.list(d), fits = fits), "quantile_reference.json", digits = I(6), auto_unbox = TRUE)
