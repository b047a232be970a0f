"""A fitted model as a query, in the SQL that DuckDB and SQLite share.

Three SELECTs nest: the model's variables, its linear predictors, and the mean.
"""

from lissom.sql.query import model_query

__all__ = ["model_query"]
