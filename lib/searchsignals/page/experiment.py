"""Buckets compared, with the user as the unit.

Each metric is a ratio of two sums over users, such as engagements over searches. Its variance comes from the
delta method, which needs only sums of products, so that one user's many searches count as one observation.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, stdtr, stdtrit

from searchsignals.errors import Skipped, UserError
from searchsignals.settings.page import ExperimentSettings

SAMPLE_RATIO_ALARM = 0.001
FEW_USERS = 100

Row = dict[str, Any]


@dataclass(frozen=True)
class Metric:
    """Columns `numerator` over `denominator` of the users' totals."""

    name: str
    kind: str | None
    numerator: int
    denominator: int


USERS, SEARCHES, ABANDONED, CLICKS, ENGAGEMENTS = range(5)


def metrics_for(kinds: Sequence[str]) -> list[Metric]:
    """The metrics of totals that have the five columns above, then clicks and engagements for each kind."""
    by_kind = [(None, CLICKS), *((kind, CLICKS + 2 * place) for place, kind in enumerate(kinds, 1))]
    return [
        *(Metric("engagements_per_search", kind, clicks + 1, SEARCHES) for kind, clicks in by_kind),
        *(Metric("clicks_per_search", kind, clicks, SEARCHES) for kind, clicks in by_kind),
        Metric("abandonment", None, ABANDONED, SEARCHES),
        Metric("searches_per_user", None, SEARCHES, USERS),
    ]


@dataclass(frozen=True)
class Moments:
    """`products[a, b]` sums, over users, the outer product of their totals in bucket a and in bucket b.

    Column USERS is 1, so the plain sums are in there too. Two buckets have an entry only if they share users.
    """

    kinds: tuple[str, ...]
    products: Mapping[tuple[str, str], np.ndarray]

    @property
    def buckets(self) -> list[str]:
        return sorted(a for a, b in self.products if a == b)

    def total(self, bucket: str, column: int) -> float:
        return float(self.products[bucket, bucket][USERS, column])

    def value(self, metric: Metric, bucket: str) -> float:
        return self.total(bucket, metric.numerator) / self.total(bucket, metric.denominator)

    def covariance(self, metric: Metric, a: str, b: str) -> float:
        """Of the metric's estimates in two buckets, or its variance in one."""
        if (a, b) not in self.products:
            return 0.0
        columns = [metric.numerator, metric.denominator]
        products = self.products[a, b][np.ix_(columns, columns)]
        return float(self._gradient(metric, a) @ products @ self._gradient(metric, b))

    def _gradient(self, metric: Metric, bucket: str) -> np.ndarray:
        users = self.total(bucket, USERS)
        scale = math.sqrt(users / (users - 1)) if users > 1 else math.nan
        return scale * np.array([1, -self.value(metric, bucket)]) / self.total(bucket, metric.denominator)


def compare(moments: Moments, settings: ExperimentSettings) -> list[Row]:
    """The rows of the table `experiments`. What cannot be estimated, as from a single user, is None."""
    control = _control(moments.buckets, settings.control)
    sample_ratio = _sample_ratio_p_value(moments, settings.shares)
    rows = []
    for metric in metrics_for(moments.kinds):
        for bucket in sorted(moments.buckets, key=lambda bucket: bucket != control):
            users = moments.total(bucket, USERS)
            variance = moments.covariance(metric, bucket, bucket)
            row = {
                "metric": metric.name,
                "kind": metric.kind,
                "bucket": bucket,
                "control": control,
                "users": int(users),
                "searches": int(moments.total(bucket, SEARCHES)),
                **_interval("value", moments.value(metric, bucket), variance, users - 1, settings.confidence),
                **(
                    _contrast(moments, metric, bucket, control, settings.confidence)
                    if bucket != control
                    else {}
                ),
                "sample_ratio_p_value": sample_ratio,
            }
            rows.append({name: value if value == value else None for name, value in row.items()})
    return rows


def _contrast(moments: Moments, metric: Metric, bucket: str, control: str, confidence: float) -> Row:
    value, base = moments.value(metric, bucket), moments.value(metric, control)
    own, shared, base_variance = (
        moments.covariance(metric, *pair)
        for pair in ((bucket, bucket), (bucket, control), (control, control))
    )
    variance = own + base_variance - 2 * shared
    # With no spread at all, as when nobody engaged, the data say nothing about chance.
    if not variance > 1e-24:
        return {"difference": value - base, "significant": False}
    # Welch and Satterthwaite's degrees of freedom.
    freedom = (own + base_variance) ** 2 / (
        own**2 / (moments.total(bucket, USERS) - 1) + base_variance**2 / (moments.total(control, USERS) - 1)
    )
    p_value = float(2 * stdtr(freedom, -abs(value - base) / math.sqrt(variance)))
    row = _interval("difference", value - base, variance, freedom, confidence)
    if base:
        ratio = value / base
        ratio_variance = (own - 2 * ratio * shared + ratio**2 * base_variance) / base**2
        row |= _interval("change", ratio - 1, ratio_variance, freedom, confidence)
    return row | {"p_value": p_value, "significant": p_value < 1 - confidence}


def _interval(name: str, estimate: float, variance: float, freedom: float, confidence: float) -> Row:
    margin = float(stdtrit(freedom, (1 + confidence) / 2) * np.sqrt(np.maximum(variance, 0)))
    return {name: estimate, f"{name}_low": estimate - margin, f"{name}_high": estimate + margin}


def _control(buckets: list[str], named: str | None) -> str:
    if len(buckets) < 2:
        found = f"only the bucket {buckets[0]!r}" if buckets else "no search with a `bucket`"
        raise Skipped(f"the window has {found}, so there is nothing to compare")
    if named is not None and named not in buckets:
        raise UserError(f"no search is in the bucket {named!r}; set experiment.control to one of {buckets}")
    return named or ("control" if "control" in buckets else buckets[0])


def _sample_ratio_p_value(moments: Moments, shares: Mapping[str, float]) -> float:
    """Pearson's test of users by bucket. A bucket that has a share and no users counts against it."""
    shares = shares or dict.fromkeys(moments.buckets, 1.0)
    if missing := [bucket for bucket in moments.buckets if bucket not in shares]:
        raise UserError(f"experiment.shares leaves out the bucket {missing[0]!r}; give every bucket a share")
    users = np.array([moments.total(bucket, USERS) if bucket in moments.buckets else 0 for bucket in shares])
    expected = users.sum() * np.array(list(shares.values())) / sum(shares.values())
    return float(chdtrc(len(shares) - 1, ((users - expected) ** 2 / expected).sum()))


def warnings_for(moments: Moments, rows: list[Row]) -> list[str]:
    """What a reader must know before trusting the rows."""
    found = []
    users = {bucket: int(moments.total(bucket, USERS)) for bucket in moments.buckets}
    if (p_value := rows[0]["sample_ratio_p_value"]) < SAMPLE_RATIO_ALARM:
        found.append(
            f"sample ratio mismatch (p = {p_value:.1g}): users by bucket are {users}. Unless they are "
            "meant to differ (experiment.shares), assignment or logging is broken, and so is the comparison"
        )
    overlaps = {
        pair: int(products[USERS, USERS]) for pair, products in moments.products.items() if pair[0] < pair[1]
    }
    if overlaps:
        a, b = max(sorted(overlaps), key=overlaps.__getitem__)
        found.append(
            f"users appear in several buckets, such as {overlaps[a, b]:,} in both {a} and {b}. "
            "The intervals allow for it, but one bucket's effect may carry into another"
        )
    if min(users.values()) < FEW_USERS:
        found.append(f"a bucket has fewer than {FEW_USERS} users, so its intervals are rough")
    return found + [warning for bucket in moments.buckets if (warning := _cost_to_accounts(rows, bucket))]


def _cost_to_accounts(rows: list[Row], bucket: str) -> str | None:
    """Clicks are checked too, since many sites offer no way to like an account."""
    for counted in ("engagements", "clicks"):
        by_kind = {
            row["kind"]: row
            for row in rows
            if (row["bucket"], row["metric"]) == (bucket, f"{counted}_per_search")
        }
        posts, accounts = by_kind.get("post", {}), by_kind.get("account", {})
        if posts.get("difference", 0) > 0 > accounts.get("difference", 0) and accounts["significant"]:
            return (
                f"in {bucket}, the gain for posts costs accounts: {counted} per search change by "
                f"{posts['difference']:+.3g} for posts and {accounts['difference']:+.3g} "
                f"({accounts['change']:+.1%}) for accounts"
            )
    return None
