import torch

from fourd_core.swit.whole_clip import ImageFeatures
from fourd_core.training.batches import LatentBatch, ShardCache
from fourd_core.training.recipes import TemporalRecipe


def test_a_second_renderer_passes_over_the_shard_that_the_first_is_making(tmp_path):
    recipe, made = TemporalRecipe(batches=1, shards=2, first_shard=7), []

    def shard(index):
        made.append(index)
        return [LatentBatch(torch.full((1, 1, 1, 1), index), torch.zeros(1, 1, 1), ImageFeatures(torch.zeros(1, 1)))]

    def while_the_second_runs(index):
        for number in range(recipe.shards):
            second.ensure(number, wait=False)
        return shard(index)

    first, second = (ShardCache(tmp_path, make, recipe, ImageFeatures) for make in (while_the_second_runs, shard))
    assert first.batch(0, torch.device("cpu")).latents.item() == 7
    assert made == [8, 7]
