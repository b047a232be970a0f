# Writes loess.json: simulated data, and what R's loess makes of them. Run from this folder.
set.seed(1)
n <- 90
cases <- list()
add <- function(x, span, degree, robust = FALSE, weighted = FALSE) {
  x <- round(as.matrix(x), 4)
  y <- round(sin(3 * x[, 1]) + rowSums(x) / 4 + 0.2 * (if (robust) rt(n, 2) else rnorm(n)), 4)
  w <- if (weighted) round(runif(n, 0.2, 3), 2) else rep(1, n)
  fit <- loess(y ~ x, weights = w, span = span, degree = degree, family = if (robust) "symmetric" else "gaussian",
               control = loess.control(surface = "direct", statistics = "exact"))
  case <- list(x = x, y = y, weights = w, span = span, degree = degree, robust = robust, fitted = unname(fitted(fit)))
  if (!robust) case$edf <- fit$trace.hat
  if (!robust && !weighted) case$se <- unname(predict(fit, se = TRUE)$se.fit)
  cases[[length(cases) + 1]] <<- case
}
add(runif(n, 0, 3), 0.3, 2)
add(round(rexp(n), 1), 0.5, 1)
add(runif(n, 0, 3), 0.4, 2, weighted = TRUE)
add(runif(n, 0, 3), 0.3, 1, robust = TRUE)
add(rnorm(n), 0.6, 2, robust = TRUE, weighted = TRUE)
add(cbind(runif(n), 10 * rnorm(n)), 0.5, 2)
add(cbind(runif(n), rexp(n)), 0.6, 1, robust = TRUE)
add(cbind(runif(n), rnorm(n), 5 * runif(n)), 0.8, 2)
jsonlite::write_json(cases, "loess.json", auto_unbox = TRUE, digits = 10)
