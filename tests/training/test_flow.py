import torch

from fourd_core.training.flow import change_since_last_frame


def test_the_change_is_between_tokens_at_one_position_in_whatever_order_they_come():
    torch.manual_seed(0)
    positions = torch.rand(2, 3, 7).argsort()[..., :5] * torch.tensor([1, 1, 1, 1, 0]) - torch.tensor([0, 0, 0, 0, 1])
    values, expected = torch.randn(2, 3, 5, 4), torch.zeros(2, 3, 5, 4)
    for clip, frame, token in torch.cartesian_prod(torch.arange(2), torch.arange(1, 3), torch.arange(4)):
        for earlier in torch.where(positions[clip, frame - 1] == positions[clip, frame, token])[0]:
            expected[clip, frame, token] = values[clip, frame, token] - values[clip, frame - 1, earlier]
    assert 0 < expected[:, 1:, :4].any(dim=-1).float().mean() < 1
    torch.testing.assert_close(change_since_last_frame(values, positions), expected)
