"""A table in and a formula out, ranked against a linear and a hand-written model. `make demo` runs it."""

from pathlib import Path

import lissom as ls

quakes = Path(__file__).with_name("quakes.csv")
print(f"The model that lissom chose for the depth of 1,000 earthquakes:\n\n  {ls.auto(quakes, 'depth').formula}\n")

models = {
    "chosen anew in each fold": ls.Auto("depth"),
    "hand-written": "depth ~ s(lat) + s(long) + s(mag) + s(stations)",
    "linear": "depth ~ lat + long + mag + stations",
}
ranking = ls.compare(models, quakes, n_folds=5, seed=0)
print("Mean squared error in five folds, with its standard error:\n")
for name, score, error in zip(ranking["model"], ranking["cv_score"], ranking["cv_se"], strict=True):
    print(f"  {name:26}{score:8,.0f} ({error:,.0f})")
