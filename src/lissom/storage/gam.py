"""A whole additive model: what was asked for, what was learned, and how well it fits."""

from dataclasses import replace
from typing import Any, NamedTuple

from lissom.data import TableKind
from lissom.design import Specification
from lissom.families import Family, family_from_dict
from lissom.fitting import Fit, Options
from lissom.fitting.dependence.ar1 import AR1, Serial
from lissom.fitting.overshoots import Span
from lissom.inference import Statistics
from lissom.inference.contributions import Profile
from lissom.inference.dispersion import CountFit
from lissom.inference.steps import Step
from lissom.storage.baseline import read_baseline, write_baseline
from lissom.storage.design import read_design, write_design
from lissom.storage.matrices import read_covariance, term_order, write_covariance
from lissom.storage.objects import read_object, write_object
from lissom.storage.record import Record, result
from lissom.storage.solution import read_solution, write_solution
from lissom.storage.terms import read_layout, write_layout
from lissom.storage.variables import read_response


class SavedGAM(NamedTuple):
    fit: Fit
    statistics: Statistics
    table_kind: TableKind
    weights_column: str | None
    steps: tuple[Step, ...]


def write_gam(
    fit: Fit, statistics: Statistics, table_kind: TableKind, weights: Any = None, steps: tuple[Step, ...] = ()
) -> dict[str, Any]:
    """`weights` are kept only if they name a column: an array would be a value for each row."""
    order = term_order(fit.design)
    return {
        "formulas": fit.model.texts,
        "family": _write_family(fit.model.family),
        "knots": [{"variable": name, "values": values} for name, values in fit.model.knots.items()],
        "objects": write_object(fit.model.objects),
        "options": _write_options(fit.options) | {"weights_column": weights if isinstance(weights, str) else None},
        "columns": write_layout(fit.design.layout),
        "design": write_design(fit.design),
        "solution": write_solution(fit.solution, fit.design),
        "dependent_covariance": fit.dependent_covariance and write_covariance(fit.dependent_covariance, order),
        "baseline": fit.baseline and write_baseline(fit.baseline, order),
        "serial": fit.serial and vars(fit.serial),
        "scale": result(fit.scale),
        "distribution_scale": fit.distribution_scale,
        "largest_offset": fit.largest_offset,
        "response_range": fit.span and fit.span._asdict(),
        "statistics": {
            "rows": int(fit.n_obs),
            "rows_dropped": int(fit.n_missing),
            "passes": int(fit.passes),
            "deviance": result(statistics.deviance),
            "null_deviance": result(statistics.null_deviance),
            "log_likelihood": result(statistics.log_likelihood),
            "adjusted_r_squared": result(statistics.r_squared),
            "counts": {name: result(value) for name, value in statistics.counts._asdict().items()},
            "profile": statistics.profile and statistics.profile._asdict(),
        },
        "selection": [_write_step(step) for step in steps] or None,
        "table_library": table_kind,
    }


def read_gam(document: Record) -> SavedGAM:
    knots = {entry["variable"].text(): entry["values"].floats(None) for entry in document["knots"].entries()}
    formulas = document["formulas"].texts()
    objects = read_object(document["objects"]) if document["objects"] else None
    model = Specification.of(formulas, _read_family(document["family"]), knots, objects)
    if response := read_response(document["columns"], model):  # the classes may decide how many predictors there are
        model = model.for_rows(dict(zip(response.levels, response.counts, strict=True)))
    design = read_design(document["design"], read_layout(document["columns"], model, response))
    measures, dependent = document["statistics"], document["dependent_covariance"]
    options, layout = _read_options(document["options"], model.family), design.layout
    fit = Fit(
        model=replace(model, keeps_missing=options.missing == "indicator").taught(layout.lessons, layout.indicators),
        options=options,
        design=design,
        solution=read_solution(document["solution"], design, model.family),
        serial=_read_serial(document["serial"]) if document["options"]["correlation"] else None,
        n_obs=measures["rows"].integer(1),
        n_missing=measures["rows_dropped"].integer(),
        scale=document["scale"].result(low=0),
        distribution_scale=document["distribution_scale"].number(0) if document["distribution_scale"] else None,
        largest_offset=document["largest_offset"].number() if document["largest_offset"] else None,
        span=Span(span["low"].number(), span["high"].number()) if (span := document["response_range"]) else None,
        passes=measures["passes"].integer(),
        dependent_covariance=read_covariance(dependent, design) if dependent else None,
        baseline=read_baseline(document["baseline"], model, design) if model.family.has_baseline else None,
    )
    statistics = Statistics(
        deviance=measures["deviance"].result(),
        null_deviance=measures["null_deviance"].result(),
        log_likelihood=measures["log_likelihood"].result(),
        r_squared=measures["adjusted_r_squared"].result(),
        counts=CountFit(*(measures["counts"][name].result(low=0) for name in CountFit._fields if measures["counts"])),
        profile=_read_profile(measures["profile"], fit) if measures["profile"] else None,
    )
    weights = document["options"]["weights_column"]
    steps = tuple(map(_read_step, document["selection"].entries())) if document["selection"] else ()
    return SavedGAM(fit, statistics, document["table_library"].text(), weights.text() if weights else None, steps)


def _write_step(step: Step) -> dict[str, Any]:
    return step._asdict() | {"loss": result(step.loss), "gain": result(step.gain), "edf": result(step.edf)}


def _read_step(record: Record) -> Step:
    loss, gain, edf = (record[name].result() for name in ("loss", "gain", "edf"))
    return Step(record["action"].text(), record["change"].text(), loss, gain, edf, record["kept"].flag())


def _read_profile(record: Record, fit: Fit) -> Profile:
    sizes = len(fit.design.terms), len(fit.design.terms), fit.family.n_predictors, 2
    return Profile(*(record[name].results(size) for name, size in zip(Profile._fields, sizes, strict=True)))


def _write_family(family: Family) -> dict[str, Any]:
    stated = family.to_dict()
    return {"name": stated["name"], "link": stated["link"], "parameters": stated["parameters"]}


def _read_family(record: Record) -> Family:
    name, link = record["name"].text(), record["link"].text()
    return family_from_dict({"name": name, "link": link, "parameters": record["parameters"].value, "shape": None})


def _write_options(options: Options) -> dict[str, Any]:
    column, distance, groups = (
        (*given, None)[:3] if isinstance(given := options.neighbours, tuple) else (given, None, None)
    )
    neighbours = None if column is None else {"column": column, "distance": distance, "groups": groups}
    return {
        "method": options.method,
        "select": options.select,
        "gamma": options.gamma,
        "neighbours": neighbours,
        "extrapolate": options.extrapolate,
        "correlation": options.correlation and vars(options.correlation),
        "missing": options.missing,
    }


def _read_correlation(record: Record) -> AR1:
    groups, rho = record["groups"], record["rho"]
    return AR1(record["order"].text(), groups.text() if groups else None, rho.number() if rho else None)


def _read_serial(record: Record) -> Serial:
    rho, step = record["rho"].number(), record["step"].number(1e-300, 1e300) if record["step"] else None
    record["rho"].require(abs(rho) < 1, "between -1 and 1")
    return Serial(rho, step, record["log_determinant"].number(), record["are_dates"].flag())


def _read_options(record: Record, family: Family) -> Options:
    neighbours: Any = None
    if stored := record["neighbours"]:
        neighbours = stored["column"].value  # which Options checks
        if stored["distance"]:
            groups = [stored["groups"].text()] if stored["groups"] else []
            neighbours = neighbours, stored["distance"].number(), *groups
    return Options.of(
        family,
        method=record["method"].text(),
        select=record["select"].flag(),
        gamma=record["gamma"].number(),
        neighbours=neighbours,
        extrapolate=record["extrapolate"].text(),
        correlation=_read_correlation(record["correlation"]) if record["correlation"] else None,
        missing=record["missing"].text() if record["missing"] else "drop",
    )
