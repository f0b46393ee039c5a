"""The plots of an experiment's report. Each function gives one plot, or none while there is too little to draw."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from pickwell_training.experiments.comparisons import Comparison, Rate
from pickwell_training.experiments.report import Report
from pickwell_training.experiments.statistics import Count, Interval, pooled
from pickwell_training.reports import plots


def percent(value: float) -> str:
    return f"{value * 100:.4g}%"


def rate_plot(report: Report, rates: Mapping[str, Rate]) -> list[Markup]:
    arms = [rate.arm for rate in report.arms]
    rows = [
        plots.Interval(label, rate.rate, rate.interval.low, rate.interval.high, arms.index(rate.arm))
        for label, rate in rates.items()
        if rate.rate is not None and rate.interval
    ]
    return [plots.interval_plot("Rate, with its 95% interval", rows, percent)] if rows else []


def _row(label: str, value: float, interval: Interval, comparison: Comparison) -> plots.Interval:
    return plots.Interval(label, value, interval.low, interval.high, 0 if comparison.loser else None)


def difference_plot(title: str, comparisons: Mapping[str, Comparison]) -> list[Markup]:
    rows = [
        _row(label, each.difference, each.anytime.difference, each)
        for label, each in comparisons.items()
        if each.difference is not None and each.anytime and each.fixed_horizon
    ]
    return [plots.interval_plot(title, rows, lambda value: f"{value * 100:+.3g}" if value else "0", 0)] if rows else []


def lift_plot(comparisons: Sequence[Comparison]) -> list[Markup]:
    rows = [
        _row(each.label, each.lift, each.anytime.lift, each)
        for each in comparisons
        if each.lift is not None and each.anytime and each.anytime.lift and each.fixed_horizon
    ]
    return (
        [plots.interval_plot("Relative lift", rows, lambda value: f"{value:+,.0%}" if value else "0", 0)]
        if rows
        else []
    )


def history_plot(report: Report) -> list[Markup]:
    if len(report.by_day) < 2:
        return []
    lines: dict[str, list[tuple[float, float]]] = {rate.arm: [] for rate in report.arms}
    so_far = dict.fromkeys(lines, Count())
    for day in report.by_day:
        for rate in day.arms:
            so_far[rate.arm] = count = pooled(so_far[rate.arm], Count(rate.units, rate.converted))
            if count.units:
                lines[rate.arm].append(((day.day - report.by_day[0].day).days, count.rate))
    return [plots.line_plot("Rate of all units enrolled so far", lines, "Days since the start", y_format=percent)]
