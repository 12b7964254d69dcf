"""Where a report and the site's notes about it are kept."""

import re
import zlib
from pathlib import Path

STATE = ".evalreport"
BADGES = "badges"
_FORBIDDEN = re.compile(r'[<>:"|?*]')
# Windows keeps these for devices, whatever ending follows.
_DEVICE = re.compile(r"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))", re.IGNORECASE)
_MOST_BYTES = 200


def report_folder(out: Path, name: str) -> Path:
    """A folder that any system can write. A report that has runs under its own name stays there."""
    safe = _DEVICE.sub(r"\1_", _FORBIDDEN.sub(lambda found: f"_{ord(found[0]):X}", name))
    if safe.casefold() == BADGES:
        safe += "_"
    if len(safe.encode()) > _MOST_BYTES:
        safe = f"{safe.encode()[: _MOST_BYTES - 9].decode(errors='ignore')}_{zlib.crc32(name.encode()):08x}"
    return out / (name if (out / name / "runs").is_dir() and not (out / safe).exists() else safe)


def note_file(report: Path, ending: str) -> Path:
    """Notes are kept outside the report's folder, which a run without results leaves exactly as it was."""
    return report.parent / STATE / f"{report.name}.{ending}"
