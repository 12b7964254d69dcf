"""Brings a results.json of any release to today's shape. Nothing that reads results knows an earlier one."""

from typing import Any

from evalreport.common.phrases import readable

_ADDED_TABLES = ("pairs", "own_rows", "thresholds", "training")


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """Fields are only ever added, so this fills in those whose default or null would be wrong."""
    saved = {"analyses": {}, **{name: [] for name in _ADDED_TABLES}} | saved
    for definition in saved["definitions"]:
        definition.setdefault("display_name", readable(definition["name"]))
    for row in saved["metrics"]:
        row.setdefault("inflation", None if row["error"] is None else 1.0)
    for row in saved["gates"]:
        row.setdefault("brief", row["message"])
        row.setdefault("overall", row["slice"] is None)
    for data in (section["data"] for section in saved.get("sections", ()) if section["name"] == "disagreement"):
        if "pairs" not in data:  # each model was set against the reference alone
            data["pairs"] = [{"model": name, "other": data["reference"], **one} for name, one in data["models"].items()]
    return saved
