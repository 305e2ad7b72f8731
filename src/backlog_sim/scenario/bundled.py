"""The scenarios that come with the package."""

from pathlib import Path


def bundled_folder() -> Path:
    """Inside the package in a wheel, and at the root of the checkout in an editable install."""
    package = Path(__file__).resolve().parents[1]
    shipped = package / "scenarios"
    return shipped if shipped.is_dir() else package.parents[1] / "scenarios"
