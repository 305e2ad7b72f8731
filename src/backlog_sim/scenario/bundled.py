"""The scenarios that come with the package."""

from pathlib import Path


def bundled_folder() -> Path:
    """Inside the package in a wheel, and at the root of the checkout in an editable install."""
    package = Path(__file__).resolve().parents[1]
    shipped = package / "scenarios"
    return shipped if shipped.is_dir() else package.parents[1] / "scenarios"


def short_name(file: str) -> str:
    """An absolute path in the bundled folder becomes the name that `conform` takes. Others are unchanged."""
    path, folder = Path(file), bundled_folder()
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else file
