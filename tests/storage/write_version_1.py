"""Wrote the files in version_1/. Run from tests/, as `python -m storage.write_version_1`.

Those files are the promise that old models still open, so this never replaces one: it only adds what is absent.
"""

import json
from pathlib import Path

import numpy as np
from storage.examples import NAMES, answers, fitted

FOLDER = Path(__file__).with_name("version_1")

if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in NAMES:
        if not (path := FOLDER / f"{name}.lissom").exists():
            model = fitted(name)
            model.save(path)
            expected = {key: np.asarray(values).tolist() for key, values in answers(model).items()}
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
