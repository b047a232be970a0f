# Writes mgcv_reference.json: simulated data, and what mgcv infers from it. Run it from this folder.
suppressMessages({library(mgcv); library(jsonlite)})
set.seed(11)
n <- 240
d <- data.frame(x = runif(n), z = runif(n), u = runif(n), w = runif(n, 0.5, 2), trials = sample(3:9, n, TRUE))
d$v <- 0.7 * d$x + 0.3 * runif(n)
d$g <- factor(sample(c("a", "b", "c"), n, TRUE))
d$h <- factor(sprintf("h%02d", sample(12, n, TRUE)))
d$many <- factor(sprintf("m%03d", sample(rep(1:120, 2))))
eta <- sin(2 * pi * d$x) + 1.5 * (d$z - 0.5)^2 + 0.3 * (d$g == "b") + rnorm(12, 0, 0.15)[d$h] + rnorm(120, 0, 0.2)[d$many]
d$y <- eta + rnorm(n, 0, 0.5)
d$count <- rpois(n, d$w * exp(eta))
d$spread <- rnbinom(n, mu = exp(1 + eta), size = 3)
d$hits <- rbinom(n, d$trials, plogis(eta))
d$amount <- rgamma(n, 4, 4 / exp(eta))
d$share <- rbeta(n, 12 * plogis(eta), 12 * plogis(-eta))
d$rain <- rTweedie(exp(eta), 1.5, 0.8)
d[] <- lapply(d, function(column) if (is.double(column)) signif(column, 5) else column)

families <- list(
  gaussian = gaussian(), poisson = poisson(), binomial = binomial(), gamma = Gamma("log"), nb = nb(),
  quasi_poisson = quasipoisson(), scat = scat(), betar = betar(), tw = tw(), gaulss = gaulss(b = 0)
)
case <- function(formula, family = "gaussian", method = "REML", select = FALSE, weights = NULL) {
  d$prior <- if (is.null(weights)) 1 else d[[weights]]
  parsed <- if (length(formula) > 1) lapply(formula, as.formula) else as.formula(formula)
  b <- gam(parsed, families[[family]], d, weights = prior, method = method, select = select)
  s <- summary(b)
  components <- function(rescale) {
    capture.output(found <- gam.vcomp(b, rescale))
    if (is.list(found) && is.matrix(found$vc)) unname(columns(found$vc))
  }
  first <- 1:6
  kinds <- if (family == "gaulss") c("deviance", "response") else c("deviance", "pearson", "response")
  terms <- predict(b, d[first, ], type = "terms", se.fit = TRUE)
  columns <- function(matrix) as.list(data.frame(name = rownames(matrix), matrix, check.names = FALSE))
  list(
    formula = formula, family = family, options = list(method = method, select = select, weights = weights),
    parametric = unname(columns(s$p.table)), smooth = unname(columns(s$s.table)),
    r_squared = s$r.sq, deviance = deviance(b), null_deviance = b$null.deviance,
    log_likelihood = as.numeric(logLik(b)), n_parameters = attr(logLik(b), "df"), aic = AIC(b), bic = BIC(b),
    components = components(TRUE), components_of_sp = components(FALSE),
    concurvity = if (length(coef(b)) < n) as.list(data.frame(concurvity(b), check.names = FALSE)),
    k_check = unname(columns(k.check(b)[, 1:3, drop = FALSE])),
    residuals = sapply(kinds, function(kind) unname(residuals(b, kind))[first], simplify = FALSE),
    leverage = b$hat[first],
    terms = as.list(data.frame(terms$fit, check.names = FALSE)),
    term_se = as.list(data.frame(terms$se.fit, check.names = FALSE))
  )
}
cases <- list(
  additive = case("y ~ s(x) + s(z) + s(u) + g + v"),
  gcv = case("y ~ s(x, bs='cr') + s(z, bs='cr') + s(v, bs='cr')", method = "GCV.Cp"),
  weighted_ml = case("y ~ s(x) + s(z) + g * u", method = "ML", weights = "w"),
  by_factor = case("y ~ g + s(x, by=g) + s(z, k=5, fx=TRUE)"),
  tensor = case("y ~ te(x, z) + s(u)"),
  random = case("y ~ s(x) + s(z) + s(h, bs='re')"),
  crossed = case("y ~ s(x) + s(z, bs='ts') + s(h, bs='re') + s(many, bs='re')"),
  slopes = case("y ~ s(x) + s(many, bs='re') + s(many, z, bs='re')"),
  factor_smooth = case("y ~ s(x) + s(z, h, bs='fs', k=5)"),
  shrinkage = case("y ~ s(x, bs='ts') + s(z, bs='ts')"),
  selected = case("y ~ s(x) + s(z)", select = TRUE),
  poisson = case("count ~ s(x) + s(z) + g + s(h, bs='re') + offset(log(w))", "poisson"),
  binomial = case("cbind(hits, trials - hits) ~ s(x) + s(z) + g", "binomial"),
  gamma = case("amount ~ s(x) + s(z) + g", "gamma"),
  quasi = case("spread ~ s(x) + s(z)", "quasi_poisson"),
  negative_binomial = case("spread ~ s(x) + s(z) + g", "nb"),
  scaled_t = case("y ~ s(x) + s(z)", "scat"),
  beta = case("share ~ s(x) + s(z)", "betar"),
  tweedie = case("rain ~ s(x) + s(z)", "tw"),
  location_scale = case(c("y ~ s(x) + g", "~ s(z)"), "gaulss")
)
reference <- list(mgcv = as.character(packageVersion("mgcv")), data = as.list(d), cases = cases)
write_json(reference, "mgcv_reference.json", digits = I(7), auto_unbox = TRUE, null = "null", na = "null")
