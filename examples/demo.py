"""A table in and a formula out, ranked against a linear and a hand-written model. `make demo` runs it."""

import warnings
from pathlib import Path

import lissom as ls

air = Path(__file__).with_name("airquality.csv")
warnings.filterwarnings("ignore", "Dropped")  # the days on which ozone was not measured

print(f"The formula that lissom chose for {air.name}:\n\n  {ls.auto(air, 'log(Ozone)').formula}\n")

models = {
    "chosen anew in each fold": ls.Auto("log(Ozone)"),
    "hand-written": "log(Ozone) ~ s(Solar.R) + s(Wind) + s(Temp)",
    "linear": "log(Ozone) ~ Solar.R + Wind + Temp",
}
ranking = ls.compare(models, air, missing="indicator", seed=0)
print("Mean squared error in ten folds, with its standard error:\n")
for name, score, error in zip(ranking["model"], ranking["cv_score"], ranking["cv_se"], strict=True):
    print(f"  {name:26}{score:.3f} ({error:.3f})")
