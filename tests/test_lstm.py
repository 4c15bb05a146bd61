import pytest
import torch
from torch import nn

from protpair.nn.lstm import PeepholeLstm, StackedLstm


def test_without_peepholes_each_member_is_torchs_stacked_lstm():
    torch.manual_seed(0)
    ours, inputs = StackedLstm(2, 150, 16, 3, 5, 0.5, 0.5).eval(), torch.randn(7, 150)
    for member in range(2):
        theirs = nn.LSTM(30, 16, num_layers=3, batch_first=True)
        for layer, weights in zip(ours.layers, theirs.all_weights, strict=True):
            layer.peepholes.data.zero_()
            own = layer.from_input[member].T, layer.from_state[member].T, layer.bias[member, 0], 0
            for target, value in zip(weights, own, strict=True):
                target.data[:] = value
        units = theirs(inputs.view(7, 5, 30))[0][:, -1] @ ours.top[member] + ours.top_bias[member]
        torch.testing.assert_close(ours(inputs)[member].sigmoid(), units.softmax(dim=1)[:, 1])


@pytest.mark.parametrize(("gate", "first_step_changed"), [(0, 1), (1, 1), (2, 0)])
def test_each_peephole_acts_as_soon_as_there_is_a_cell_to_see(gate, first_step_changed):
    torch.manual_seed(0)
    layer, steps = PeepholeLstm(1, 4, 6), torch.randn(4, 1, 5, 4)
    layer.peepholes.data.zero_()
    blind = layer(steps)
    layer.peepholes.data[gate] = 2
    changed = (layer(steps) - blind).abs().flatten(1).amax(dim=1) > 1e-3
    assert changed.tolist() == [step >= first_step_changed for step in range(4)]


def test_two_steps_worked_by_hand():
    layer = PeepholeLstm(1, 1, 1)
    layer.from_input.data[:], layer.from_state.data[:], layer.bias.data[:] = 1, 0, 0
    layer.peepholes.data[:] = torch.tensor([0.5, -1, 2]).view(3, 1, 1, 1)
    one = torch.tensor(1.0)
    first = one.sigmoid() * one.tanh()
    second = (1 - first).sigmoid() * first + (1 + 0.5 * first).sigmoid() * one.tanh()
    expected = [(1 + 2 * cell).sigmoid() * cell.tanh() for cell in (first, second)]
    torch.testing.assert_close(layer(torch.ones(2, 1, 1, 1)).flatten(), torch.stack(expected))
