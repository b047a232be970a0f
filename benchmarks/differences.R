# Fits the cases of differences.py with mgcv. Arguments: the JSON file of cases, and the one to write.
suppressMessages(library(mgcv))
paths <- commandArgs(trailingOnly = TRUE)

describe <- function(case) {
  data <- read.csv(case$file, stringsAsFactors = TRUE)
  fit <- gam(as.formula(case$formula), family = eval(parse(text = case$family)), data = data, method = "REML")
  link <- predict(fit, se.fit = TRUE)
  tables <- summary(fit)
  first <- fit$smooth[[1]]$label
  list(
    curve_se = max(predict(fit, type = "terms", se.fit = TRUE)$se.fit[, first]),
    link = as.vector(link$fit), se = as.vector(link$se.fit), aic = AIC(fit),
    unconditional = as.vector(predict(fit, se.fit = TRUE, unconditional = TRUE)$se.fit),
    parametric_se = I(unname(tables$p.table[, 2])), p_values = I(unname(tables$s.table[, 4]))
  )
}

jsonlite::write_json(lapply(jsonlite::read_json(paths[1]), describe), paths[2], digits = NA, auto_unbox = TRUE)
