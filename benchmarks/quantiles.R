# For each table in a folder, qgam's predictions of the held-out rows, with the same smooths for the spread.
# Usage: Rscript quantiles.R FOLDER Q
suppressMessages(library(qgam))
arguments <- commandArgs(TRUE)
for (path in list.files(arguments[1], "csv$", full.names = TRUE)) {
  rows <- read.csv(path)
  terms <- paste0("s(", grep("^x", names(rows), value = TRUE), ", bs='cr', k=8)")
  try(silent = TRUE, {
    setTimeLimit(cpu = 5)  # a few tables would take minutes
    formulas <- list(reformulate(terms, "y"), reformulate(terms))
    capture.output(model <- suppressWarnings(qgam(formulas, rows[rows$held == 0, ], qu = as.numeric(arguments[2]))))
    write(predict(model, rows[rows$held == 1, ]), sub("csv$", "txt", path), ncolumns = 1)
  })
  setTimeLimit()
}
