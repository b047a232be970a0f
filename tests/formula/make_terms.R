# Writes terms.json: what R and mgcv make of seeded random formulas. Run it in this folder.
suppressMessages(library(mgcv))
set.seed(1)

random_terms <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) return(sample(c(letters[1:5], "log(f)"), 1))
  if (runif(1) < 0.1) return(sprintf("(%s)^%d", random_terms(depth - 1), sample(2:3, 1)))
  operator <- sample(c("+", "-", ":", "*", "/", "%in%"), 1, prob = c(8, 1, 4, 3, 1, 1))
  if (operator == "-") return(sprintf("(g + %s - %s)", random_terms(depth - 1), random_terms(depth - 1)))
  sprintf(sample(c("%s %s %s", "(%s %s %s)"), 1), random_terms(depth - 1), operator, random_terms(depth - 1))
}
sides <- c(
  "1", "0", "a - 1", "0 + a", "-1 + a", "a - 0", "a + (-1)", "a - (b - 1)", "0 + a + 1", "-a + a", "(a - 1):b", "a^2",
  "(a + b + c + d)^3", "(a + b + c + d)^9", "a:b + a:c", "(a + b)/c", "I(a/b + c*d - e^2)", "I(-a^-2)", "I(a**2)",
  "I(a %% 2 + a %/% 2)", "I(a>1e5 & !b | c != 'x')", "I(a*1e-4 + 0.001 + 100000 + 123456 + 1.50)", "I(g %in% c(1,2))",
  "poly(a,degree=2,raw=TRUE)", "log(`a b`,base=2)", replicate(150, random_terms(3))
)
describe <- function(side) {
  found <- terms(as.formula(paste("y ~", side)))
  labels <- attr(found, "term.labels")
  coding <- character(length(labels))
  for (j in seq_along(labels)) coding[j] <- gsub("0", "", paste(attr(found, "factors")[, j], collapse = ""))
  list(side = side, labels = I(labels), coding = I(coding), intercept = attr(found, "intercept") == 1)
}
smooths <- c(
  "s(x)", "s(x, z, bs='ts')", "s(log(x/2 + 1), fx=T)", "te(a, b)", "ti(a, b, bs=c('cc', 'ps'), fx=c(TRUE, FALSE))",
  "te(a, b, c, d=c(2, 1))", sprintf("te(a, b, c, d=c(1, 2), bs='%s')", c("cr", "cs", "ps", "cp", "ts"))
)
describe_smooth <- function(text) {
  found <- eval(str2lang(text))
  margins <- if (is.null(found$margin)) list(found) else found$margin
  bases <- vapply(margins, function(margin) sub(".smooth.spec", "", class(margin)), "")
  list(smooth = text, label = found$label, bases = I(bases), fixed = I(c(found$fixed, found$fx)))
}
rows <- c(lapply(sides, describe), lapply(smooths, describe_smooth))
lines <- vapply(rows, function(row) as.character(jsonlite::toJSON(row, auto_unbox = TRUE)), "")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "terms.json")
