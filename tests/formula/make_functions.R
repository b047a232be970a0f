# Writes functions.json: the columns that R gives each term, at the fitted rows and at new ones.
library(splines)
x <- round(c(rep(0, 9), (1:31)^1.5 / 7), 4)
new <- c(-3, 0.5, 11, 30)
terms <- c(
  "ns(x, df = 3)", "ns(x)", "ns(x, df = 6)", "ns(x, knots = c(2, 9), Boundary.knots = c(1, 20))",
  "ns(x, df = 3, Boundary.knots = c(1, 20))", "ns(x, df = 4, intercept = TRUE)", "bs(x)", "bs(x, df = 5)",
  "bs(x, knots = c(3, 8), degree = 1)", "bs(x, df = 4, degree = 2, intercept = TRUE)", "scale(x)",
  "scale(x, center = FALSE)", "scale(x, scale = FALSE)", "scale(x, center = 3, scale = 2)"
)
cuts <- c(
  "cut(x, 3)", "cut(x, c(-Inf, 0, 2.5, Inf))", "cut(x, c(0, 10, 1000), include.lowest = TRUE)",
  "cut(x, seq(0, 30, by = 10), right = FALSE)", "cut(x, c(-1, 1.0001, 1.0002, 99))", "cut(x, 4, dig.lab = 5)",
  'cut(x, c(-1, 5, 99), labels = c("low", "high"))'
)
vector <- function(v) paste0("[", paste(v, collapse = ", "), "]")
rows <- function(m) vector(apply(m, 1, function(row) vector(format(row, digits = 14))))
key <- function(term) paste0('"', gsub('"', '\\\\"', term), '": ')
columns <- sapply(terms, function(term) {
  stated <- delete.response(terms(suppressWarnings(lm(as.formula(paste("x ~ 0 +", term))))))
  paste0(key(term), rows(suppressWarnings(model.matrix(stated, data.frame(x = c(x[c(1, 20, 40)], new))))))
})
levels <- sapply(cuts, function(term) paste0(key(term), vector(paste0('"', eval(parse(text = term)), '"'))))
writeLines(paste0(
  '{"x": ', vector(x), ',\n"at": ', vector(c(x[c(1, 20, 40)], new)), ',\n"columns": {\n', paste(columns, collapse = ",\n"),
  '},\n"levels": {\n', paste(levels, collapse = ",\n"), "}}"
), "functions.json")
