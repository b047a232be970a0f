# Fits each case with mgcv. Usage: Rscript fit.R CASES.json RESULTS.json
suppressMessages({library(mgcv); library(jsonlite)})
paths <- commandArgs(trailingOnly = TRUE)

fit_case <- function(case) {
  data <- read.csv(case$data, stringsAsFactors = TRUE)
  formula <- lapply(case$formula, as.formula)
  data$.weights <- if (is.null(case$weights)) 1 else data[[case$weights]]
  model <- suppressWarnings(gam(
    if (length(formula) == 1) formula[[1]] else formula,
    family = eval(str2lang(case$family)), data = data, weights = .weights,
    method = if (case$method == "GCV") "GCV.Cp" else case$method,
    select = isTRUE(case$select), gamma = if (is.null(case$gamma)) 1 else case$gamma,
    knots = if (is.null(case$knots)) NULL else lapply(case$knots, unlist),
    control = gam.control(newton = list(conv.tol = 1e-8))
  ))
  link <- predict(model, head(data, 12), se.fit = TRUE)
  list(
    criterion = unname(model$gcv.ubre), edf = sum(model$edf), scale = model$sig2,
    sp = I(unname(model$sp)), parametric = I(unname(head(coef(model), model$nsdf[1]))),
    names = I(head(names(coef(model)), model$nsdf[1])),
    link = unname(as.matrix(link$fit)[, 1]), se = unname(as.matrix(link$se.fit)[, 1])
  )
}

# mgcv does not return from a few awkward cases, so each runs in a child process that can be stopped.
fit_in_time <- function(case, seconds = 10) {
  job <- parallel::mcparallel(tryCatch(fit_case(case), error = function(e) NULL))
  result <- parallel::mccollect(job, wait = FALSE, timeout = seconds)
  if (is.null(result)) {
    tools::pskill(job$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(job))
  }
  result[[1]]
}

invisible(gam(dist ~ s(speed), data = cars, method = "REML"))  # loads what the children would each load
results <- lapply(read_json(paths[1]), fit_in_time)
write_json(results, paths[2], auto_unbox = TRUE, digits = I(12), null = "null", na = "null")
