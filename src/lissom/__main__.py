"""`python -m lissom`."""

from lissom.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
