"""A release in the layout that one trainer reads."""

from dolci_assets.release.export.writer import REPORT, TRAINERS, export

__all__ = ["REPORT", "TRAINERS", "export"]
