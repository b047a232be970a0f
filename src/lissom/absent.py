"""What mgcv has under a name that lissom lacks, and the nearest thing that lissom has."""

_SERIAL = "For autocorrelated errors, fit with correlation=lissom.AR1(order, groups)."

# By the kind of name, and then by names that share their advice.
_NEAREST = {
    "basis": {
        "scad": "Use bs='ad' for an adaptive smooth, or shape= for a constrained one.",
    },
    "entry of xt": {
        "sumConv": "A smooth of matrices is always summed over their columns.",
        "S rank": "For your own penalty on a factor's levels, use bs='mrf' with xt=list(penalty=S).",
    },
    "family": {
        "ziP": "Use 'hurdle_poisson' (mgcv's ziplss), or 'zero_inflated_poisson'.",
        "twlss": "Use 'tweedie', whose power and scale are constant, or 'gamma_location_scale'.",
        "gumbls": "Use 'gev', which is a Gumbel distribution where its shape is zero.",
        "mvn gfam": "Fit a model to each response.",
        "cpois": "Use 'poisson' for exact counts, or 'censored_normal' for censored numbers.",
        "bcg": "Transform the response, as in log(y), or use 'sinh_arcsinh'.",
        "quasi": "Use 'quasi_poisson', 'quasi_binomial', or 'tweedie' for another power of the mean.",
    },
    "method": {
        "P-REML P-ML": "Use 'REML' or 'ML', which estimate the scale with the rest.",
        "GACV.Cp": "Use 'GCV' or 'NCV'.",
        "QNCV": "Use 'NCV'.",
    },
    "option": {
        "subset": "Select the rows first, or give the others a weight of zero.",
        "offset": "Write it in the formula, as in offset(log(exposure)).",
        "na.action na_action": "Rows with a missing value are dropped, unless you fit with missing='indicator'.",
        "sp min.sp min_sp": "Write sp= inside each smooth, as in s(x, sp=0.1).",
        "paraPen H": "For a ridge on levels, use s(g, bs='re'). For your own matrices, use select_smoothing_parameter.",
        "scale": "It is estimated or known, as the family says. To estimate it for counts, use 'quasi_poisson'.",
        "rho AR.start AR_start": _SERIAL,
        "random": "Write random effects in the formula, as in (1 | g).",
        "nei": "Fit with method='NCV' and neighbours=('t', 4).",
        "nthreads cluster": "All cores are used, or LISSOM_THREADS of them. For a cluster, give a Dask frame.",
        "drop.unused.levels drop_unused_levels": "Leave it out: a random effect predicts new levels anyway.",
        "discrete optimizer control chunk.size chunk_size samfrac": "Leave it out: the fit is always exact.",
    },
    "function": {
        "gam bam": "Use lissom.GAM(formula, family).fit(data), which serves data of any size.",
        "gamm gamm4": f"Write random effects in a GAM's formula, as in (1 | g). {_SERIAL}",
        "scasm scam pcls": "Write shape= in a GAM's smooths, as in s(x, shape='increasing').",
        "jagam ginla gam_mh": "A GAM's posterior() draws from the Gaussian approximation to the posterior.",
        "magic": "Use lissom.select_smoothing_parameter.",
        "smoothCon PredictMat": "A fitted GAM's design_matrix() evaluates its bases.",
        "vis_gam": "Use a GAM's plot() or plot_predictions().",
    },
}
_BY_NAME = {
    kind: {name: advice for names, advice in groups.items() for name in names.split()}
    for kind, groups in _NEAREST.items()
}


def describe_absent(kind: str, name: object) -> str | None:
    """None unless R's users know this name."""
    advice = _BY_NAME.get(kind, {}).get(str(name))
    return advice and f"lissom does not have mgcv's {kind} {name!r}. {advice}"
