"""Drift in the words of a column of text, as when its language or its subject changes."""

from collections.abc import Iterator

from nighttrain.errors import listing
from nighttrain.features.drift import DriftTest, Shift, shift_in_share
from nighttrain.features.statistics import ColumnStatistics

# The statistics list only the commonest words, so the test relies only on words that are safely among them.
_USUAL_WORDS, _FEWEST_USES = 200, 10
_SMALLEST_SHARE_OF_A_NEW_WORD, _TIMES_AS_COMMON = 0.005, 30


class WordDrift(DriftTest):
    def applies_to(self, statistics: ColumnStatistics) -> bool:
        return not statistics.quantiles

    def shift(self, old: ColumnStatistics, new: ColumnStatistics, chance: float) -> Shift:
        """Compare the share that the words which used to be the commonest have of all words."""
        usual = [word for word, uses in list(old.categories.items())[:_USUAL_WORDS] if uses >= _FEWEST_USES]
        before, now = (sum(each.categories.get(word, 0) for word in usual) for each in (old, new))
        shift = shift_in_share("", old.count - before, old.count, new.count - now, new.count, chance)
        described = f"{1 - now / new.count:.1%} of the words are unusual or unseen"
        return Shift(shift.distance, shift.significant, shift.before, described)

    def novelties(self, old: ColumnStatistics, new: ColumnStatistics) -> Iterator[str]:
        if not old.count:
            return
        most_uses_if_unlisted = min(old.categories.values())
        fewest_uses = max(
            _FEWEST_USES,
            new.count * _SMALLEST_SHARE_OF_A_NEW_WORD,
            new.count * _TIMES_AS_COMMON * most_uses_if_unlisted / old.count,
        )
        unseen = [word for word, uses in new.categories.items() if uses >= fewest_uses and word not in old.categories]
        if unseen:
            yield f"has common words that were rare or unseen before: {listing(unseen, 5)}"
