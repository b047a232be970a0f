import lissom as ls


def test_a_target_gets_the_librarys_choice(lissom):
    result = lissom("fit", "d.csv", "--target", "y", "--exclude", "n", "--folds", "2", "--json").json
    assert result["formula"] == ls.auto("d.csv", "y", exclude="n").formula
    assert result["selection"][0]["change"] == "y ~ 1"
    assert result["cv"]["cv_score"] == ls.cross_validate(ls.Auto("y", exclude="n"), "d.csv", n_folds=2, seed=0).cv_score


def test_a_target_takes_neither_a_formula_nor_fit_options(lissom):
    assert "either" in lissom("fit", "d.csv", "y ~ x", "--target", "y").error
    assert "either" in lissom("fit", "d.csv").error
    assert "--method" in lissom("fit", "d.csv", "--target", "y", "--method", "GCV").error
