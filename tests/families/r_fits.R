# Stores simulated rows, and the fits of mgcv, pscl, survival and MASS to them. Usage: Rscript r_fits.R > r_fits.json
suppressMessages({library(mgcv); library(pscl); library(survival); library(MASS); library(jsonlite)})
set.seed(5)
n <- 300
d <- data.frame(x = round(runif(n), 3), z = round(rnorm(n), 2), w = sample(3, n, TRUE))
f <- with(d, sin(5 * x) + 0.5 * z)
g <- with(d, 2 * x - 0.6 * z)
d$grade <- findInterval(2 * f + rlogis(n), c(-1.5, 0, 2)) + 1
d$kind <- max.col(cbind(0, 1.5 * f, g - 1) - log(matrix(rexp(3 * n), n))) - 1
d$count <- rpois(n, exp(1 + 0.7 * f)) * (rlogis(n) < g)
d$spread <- rnbinom(n, 3, mu = exp(1.5 + 0.7 * f)) * (rlogis(n) < g)
time <- rweibull(n, 2, exp(f))
limit <- rexp(n, 0.4)
d$time <- signif(pmin(time, limit), 4)
d$died <- as.numeric(time < limit)
latent <- round(f + 0.5 * rnorm(n), 3)  # a third are exact, and the rest in bands that are open at both ends
d$low <- ifelse(d$w == 1, latent, ifelse(latent < -1, NA, pmin(floor(latent), 1)))
d$high <- ifelse(d$w == 1, latent, ifelse(latent >= 1, NA, pmax(floor(latent) + 1, -1)))
d$first <- ifelse(is.na(d$low), d$high, d$low)
d$second <- ifelse(is.na(d$low), -Inf, ifelse(is.na(d$high), Inf, d$high))
d$peak <- round(3 * f + exp(0.3 * d$z) * (rexp(n)^-0.1 - 1) / 0.1, 3)
d$skewed <- round(3 * f + exp(0.3 * d$z) * sinh(asinh(rnorm(n)) + 0.5), 3)
new <- d[1:12, ]

smooth <- function(formula, family) {
  b <- gam(formula, family = family, data = d, method = "REML")
  link <- predict(b, new, se.fit = TRUE)
  found <- list(link = as.matrix(link$fit)[, 1], se = as.matrix(link$se.fit)[, 1], edf = sum(b$edf))
  if (grepl("Ordered|multinom|ziplss", b$family$family)) {
    mean <- predict(b, new, type = "response", se.fit = TRUE)
    found$mean <- drop(mean$fit)
    if (!grepl("Ordered", b$family$family)) found$mean_se <- drop(mean$se.fit)
  }
  found
}
inflated <- function(formula, dist) {
  b <- zeroinfl(formula, data = d, dist = dist, reltol = 1e-14)
  list(coefficients = unname(coef(b)), mean = unname(predict(b, new)), log_likelihood = c(logLik(b)))
}
timed <- function(formula, dist) {
  b <- survreg(formula, data = d, dist = dist, weights = w)
  list(coefficients = unname(coef(b)), log_likelihood = c(logLik(b)), covariance = unname(vcov(b)), spread = b$scale,
       quantiles = unname(predict(b, new, type = "quantile", p = c(0.1, 0.8))))
}
graded <- function(method) {
  b <- polr(factor(grade) ~ x + z, data = d, weights = w, method = method, Hess = TRUE, control = list(reltol = 1e-14))
  list(slopes = unname(coef(b)), cuts = unname(b$zeta), covariance = unname(vcov(b)), log_likelihood = c(logLik(b)),
       mean = unname(predict(b, new, type = "probs")))
}
cat(toJSON(digits = 7, auto_unbox = TRUE, na = "null", dataframe = "columns", list(
  data = d[setdiff(names(d), c("first", "second"))],
  smooth = list(
    ordinal = smooth(grade ~ s(x) + z, ocat(R = 4)),
    multinomial = smooth(list(kind ~ s(x) + z, ~ s(x) + z), multinom(K = 2)),
    hurdle_poisson = smooth(list(count ~ s(x) + z, ~ s(x) + z), ziplss()),
    censored_normal = smooth(cbind(first, second) ~ s(x) + z, cnorm()),
    censored_logistic = smooth(cbind(first, second) ~ s(x) + z, clog()),
    gev = smooth(list(peak ~ s(x) + z, ~ z, ~ 1), gevlss()),
    sinh_arcsinh = smooth(list(skewed ~ s(x) + z, ~ z, ~ 1, ~ 1), shash(b = 1e-8))
  ),
  inflated = list(
    zero_inflated_poisson = inflated(count ~ x + z | x + z, "poisson"),
    zero_inflated_negative_binomial = inflated(spread ~ x + z | x + z, "negbin")
  ),
  timed = list(
    weibull = timed(Surv(time, died) ~ x + z, "weibull"),
    censored_normal = timed(Surv(low, high, type = "interval2") ~ x + z, "gaussian"),
    censored_logistic = timed(Surv(time, died, type = "left") ~ x + z, "logistic")
  ),
  graded = list(logit = graded("logistic"), probit = graded("probit"), cloglog = graded("cloglog"))
)), "\n")
