"""A run's grade, which leads each result that rests on it."""

from typing import Any

from fourd_core.runs.report import Report
from fourd_core.ui.wording import in_page_words


def verdict_value(report: Report) -> dict[str, Any] | None:
    if (quality := report.quality) is None:
        return None
    reasons = [in_page_words(reason) for reason in quality.reasons]
    if report.framing != "whole":
        reasons.append(f"Only the {report.framing} is seen, so the asset is a bust, and the other joints stand still.")
    return {"grade": quality.grade, "headline": quality.headline, "reasons": reasons}
