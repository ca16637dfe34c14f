"""The download of a report."""

import io
import tempfile
import zipfile
from pathlib import Path

from learnscape.runs.reports.report import Report

__all__ = ["archive_report"]


def archive_report(report: Report) -> bytes:
    """Return a zip archive of the files that `--out` writes for `report`."""
    buffer = io.BytesIO()
    with tempfile.TemporaryDirectory() as directory, zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        report.save_files(directory)
        for path in sorted(Path(directory).iterdir()):
            archive.write(path, path.name)
    return buffer.getvalue()
