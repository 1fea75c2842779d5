"""`python -m driftrl`."""

from driftrl.cli import app

if __name__ == "__main__":
    app(prog_name="driftrl")
