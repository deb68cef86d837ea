"""Making `hash` of a string equal in all of a job's Python processes."""

import os


def same_hashes() -> dict[str, str]:
    """Return the variable to start them with."""
    chosen = os.environ.get("PYTHONHASHSEED", "")
    return {"PYTHONHASHSEED": chosen if chosen.isdecimal() else "0"}
