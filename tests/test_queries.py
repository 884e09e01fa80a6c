"""What is computed for a queried file. The embedded catalog and the verification service share this."""

import pytest

from samesong.ingest.job import Recipe
from samesong.matching.queries import file_features


@pytest.mark.parametrize(
    ("use", "model", "computed"),
    [
        (["audio", "lyrics"], "tiny", ["tiny"]),
        (["lyrics"], "tiny", ["tiny"]),
        (["audio"], "tiny", [None]),
        (["title"], "tiny", []),
        (["lyrics"], None, []),
    ],
)
def test_a_file_is_transcribed_only_for_its_lyrics(songs, use, model, computed):
    jobs = []
    file_features(songs["one"], use, None, Recipe(model), jobs.append)
    assert [job.recipe.model for job in jobs] == computed
