# Writes lme4_reference.json: simulated rows, and what lme4 makes of them. Run it from this folder.
library(lme4)
set.seed(1)
n <- 900
d <- data.frame(class = sample(6, n, TRUE), school = sample(20, n, TRUE), rater = sample(110, n, TRUE),
                x = round(rnorm(n, 5), 2), z = round(runif(n), 2), arm = sample(c("a", "b", "c"), n, TRUE))
cell <- (d$school - 1) * 6 + d$class
shared <- rnorm(20)
eta <- 0.3 * (d$x - 5) + 0.6 * shared[d$school] + (0.2 * shared + rnorm(20, 0, 0.3))[d$school] * (d$x - 5) +
  rnorm(120, 0, 0.5)[cell] + rnorm(110, 0, 0.4)[d$rater] + rnorm(60, 0, 0.5)[d$school + 20 * (factor(d$arm) == "b")]
d$y <- round(eta + rnorm(n, 0, 0.7), 2)
d$count <- rpois(n, exp(1 + eta / 2))
d$w <- round(runif(n, 0.5, 3), 1)

fit <- function(formula, method = "REML", family = "gaussian", weights = NULL) {
  d$prior <- if (is.null(weights)) 1 else d[[weights]]
  tight <- list(rhoend = 1e-10)
  model <- if (family == "gaussian") {
    lmer(as.formula(formula, environment()), d, REML = method == "REML", weights = prior,
         control = lmerControl("bobyqa", optCtrl = tight))
  } else {
    glmer(as.formula(formula), d, family, control = glmerControl("bobyqa", optCtrl = tight, tolPwrss = 1e-12, calc.derivs = FALSE))
  }
  parts <- as.data.frame(VarCorr(model))
  list(formula = formula, method = method, family = family, weights = weights, criterion = -as.numeric(logLik(model)),
       sds = I(parts$sdcor[is.na(parts$var2)]), correlations = I(parts$sdcor[!is.na(parts$var2)]),
       fixed = I(unname(fixef(model))), se = I(unname(sqrt(diag(as.matrix(vcov(model)))))),
       link = unname(predict(model))[1:20], school = unname(unlist(ranef(model)$school)), singular = isSingular(model))
}
cases <- list(
  fit("y ~ x + (x | school)"),
  fit("y ~ x + (x | school)", "ML"),
  fit("y ~ x + (x | school)", weights = "w"),
  fit("y ~ x + (1 + x || school) + (1 | rater)"),
  fit("y ~ x + (1 | school/class) + (1 | rater)"),
  fit("y ~ x + (x | school:class) + (1 | school) + (1 | rater)"),
  fit("y ~ x + arm + (arm | school)"),
  fit("y ~ x + z + (0 + arm | school) + (z | rater)"),
  fit("y ~ x * z + (x * z | school)", "ML"),
  fit("count ~ x + (x | school) + (1 | rater)", "ML", "poisson")
)
writeLines(jsonlite::toJSON(list(data = as.list(d), cases = cases), digits = 7, auto_unbox = TRUE, null = "null"),
           "lme4_reference.json")
