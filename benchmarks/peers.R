# Times one of R's contenders. Usage: Rscript peers.R DATA.csv EXPRESSION SECONDS
# The expression gives a function to time, which returns another that gives the answer to compare.
suppressMessages({library(mgcv); library(jsonlite)})
arguments <- commandArgs(trailingOnly = TRUE)
d <- data.table::fread(arguments[1], data.table = FALSE, stringsAsFactors = TRUE)
if ("g" %in% names(d)) d$g <- factor(d$g)
compared <- seq_len(min(nrow(d), 200))

afresh <- function(call, answer) function() {
  result <- eval(call, globalenv())
  function() answer(result)
}
linked <- function(call) afresh(substitute(call), function(model) as.matrix(predict(model, d[compared, ]))[, 1])
smoothed <- function(call) afresh(substitute(call), function(model) fitted(model)[compared])

predicting <- function(d, formula) {
  model <<- bam(formula, data = d, discrete = TRUE)
  afresh(quote(predict(model, d, se.fit = TRUE)), function(table) table$se.fit[compared])
}

searching <- function(d) {
  suppressMessages(library(np))
  options(np.messages = FALSE)
  afresh(quote(npregbw(wave ~ a, data = d, regtype = "ll", ckertype = "epanechnikov")), function(found) found$fval)
}

leave_one_out <- function(d, kernel, formula = wave ~ a, family = "qgaussian") {
  suppressMessages(library(locfit))
  widths <<- cbind(0, exp(seq(log(0.005), log(0.3), length.out = 30)))
  call <- bquote(lcvplot(.(formula), data = d, family = .(family), deg = 1, kern = .(kernel), alpha = widths, maxk = 5000))
  afresh(call, function(scores) scores$values / nrow(d))
}

hazards <- function(d) {
  suppressMessages(library(survival))
  terms <- sprintf("pspline(%s, df = 5)", c("a", "b", "c", "d"))
  call <- bquote(coxph(.(reformulate(terms, "Surv(time, event)")), d, ties = "breslow"))
  afresh(call, function(model) (model$linear.predictors - mean(model$linear.predictors))[compared])
}

lattice <- function(side) {
  place <- expand.grid(seq_len(side), seq_len(side))
  nb <- lapply(seq_len(side^2), function(j) which(abs(place[, 1] - place[j, 1]) + abs(place[, 2] - place[j, 2]) == 1))
  setNames(nb, seq_len(side^2) - 1)
}

penalizing <- function(d) {
  X <<- splines::splineDesign((-3:20) / 17, d$a)
  S <<- crossprod(diff(diag(20), differences = 2))
  afresh(quote(magic(d$wave, X, -1, list(S), 1)), function(found) (X %*% found$b)[compared])
}

memory <- function(field) as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1e3
run <- eval(str2lang(arguments[2]))
invisible(gc())
writeLines("5", "/proc/self/clear_refs")
before <- memory("VmRSS")
times <- c()
while (sum(times) < as.numeric(arguments[3]) || (length(times) < 3 && sum(times) < 10)) {
  start <- Sys.time()
  answer <- suppressWarnings(run())
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (length(times) == 1) peak <- memory("VmHWM") - before
}
warm <- if (length(times) > 1) times[-1] else times
cat("\n", toJSON(list(seconds = median(warm), megabytes = peak, answer = I(unname(answer()))), auto_unbox = TRUE, digits = NA))
