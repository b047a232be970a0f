# Writes mgcv_reference.json: weighted fits whose likelihoods and deviances the families must reproduce.
# Run in this folder: Rscript mgcv_reference.R
library(mgcv)
set.seed(1)
n <- 40
x <- runif(n)
mu <- exp(x)
weights <- sample(1:4, n, replace = TRUE)

# With the smoothing parameter at infinity the smooth is a straight line, and the ML score is the likelihood itself.
fit <- function(name, arguments, family, y, w = weights) {
  m <- gam(y ~ s(x, k = 4, sp = 1e10), family = family, weights = w, method = "ML")
  estimates <- if (is.null(m$family$getTheta)) c() else m$family$getTheta(TRUE)
  arguments[sapply(arguments, is.na)] <- as.list(estimates)
  list(name = name, arguments = arguments, y = y, w = w, eta = list(m$linear.predictors), scale = m$scale,
       likelihood_scale = if (is.null(m$reml.scale)) m$scale else m$reml.scale, edf = sum(m$edf),
       score = as.numeric(m$gcv.ubre), deviance = deviance(m))
}

# gaulss and gammals ignore prior weights.
fit_two <- function(name, family, y, predictors) {
  m <- gam(list(y ~ x, ~x), family = family)
  list(name = name, arguments = list(link = NULL), y = y, w = rep(1, n), eta = predictors(fitted(m)), scale = 1,
       likelihood_scale = 1, score = -as.numeric(logLik(m)), deviance = deviance(m))
}

amounts <- rgamma(n, 8, 8 / mu)
claims <- rTweedie(mu, 1.4, 1.5)
counts <- rnbinom(n, mu = 3 * mu, size = 2)
shares <- rbinom(n, weights, plogis(x - 0.5)) / weights
fits <- list(
  fit("Gaussian", list(link = "log"), gaussian("log"), amounts),
  fit("Gamma", list(link = "log"), Gamma("log"), amounts),
  fit("InverseGaussian", list(link = "log"), inverse.gaussian("log"), amounts),
  fit("Poisson", list(link = "sqrt"), poisson("sqrt"), counts, rep(1, n)),
  fit("QuasiPoisson", list(link = "log"), quasipoisson(), counts),
  fit("Binomial", list(link = "cloglog"), binomial("cloglog"), shares),
  fit("QuasiBinomial", list(link = "probit"), quasibinomial("probit"), shares),
  fit("Tweedie", list(p = 1.3), Tweedie(1.3), claims),
  fit("Tweedie", list(p = NA), tw(), claims),
  fit("NegativeBinomial", list(theta = NA), nb(), counts),
  fit("Beta", list(phi = NA), betar(), rbeta(n, 2 * mu, 3)),
  fit("ScaledT", list(df = NA, sigma = NA), scat(), mu + 0.3 * rt(n, 4)),
  fit_two("GaussianLocationScale", gaulss(b = 0), amounts, function(f) list(f[, 1], -log(f[, 2]))),
  fit_two("GammaLocationScale", gammals(), amounts, function(f) list(log(f[, 1]), f[, 2]))
)

densities <- expand.grid(y = c(0, 1e-4, 0.3, 2, 50, 3000), p = c(1.01, 1.2, 1.5, 1.8, 1.99), scale = c(0.003, 0.4, 20))
densities$mu <- 1.1 * densities$y + 0.01
densities$log_density <- with(densities, mapply(function(...) ldTweedie(...)[1], y, mu, p, scale))

jsonlite::write_json(list(fits = fits, tweedie = densities), "mgcv_reference.json",
                     auto_unbox = TRUE, digits = 13, null = "null", dataframe = "columns")
