"""Writes the files in version_2/. Run from tests/, as `python -m storage.write_version_2`.

Those files are the promise that old models still open, so this never replaces one: it only adds what is absent.
"""

import json

import numpy as np
from storage.examples import NAMES, VERSION_2, answers, fitted

if __name__ == "__main__":
    VERSION_2.mkdir(exist_ok=True)
    for name in NAMES:
        if not (path := VERSION_2 / f"{name}.lissom").exists():
            model = fitted(name)
            model.save(path)
            expected = {key: np.asarray(values).tolist() for key, values in answers(model).items()}
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
